// prpod serves this in the place of an app's service worker while the browser has no session. It
// handles no request, so the reload reaches the login. The app's own worker comes back afterwards.
addEventListener("install", () => skipWaiting());
addEventListener("activate", async () => {
  for (const tab of await clients.matchAll({ type: "window" })) tab.navigate(tab.url.split("#")[0]);
});
