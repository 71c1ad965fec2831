const [link, copy, copied] = ["link", "copy", "copied"].map((id) => document.getElementById(id));

copy.addEventListener("click", async () => {
  link.select();
  try {
    await navigator.clipboard.writeText(link.value);
    copied.textContent = "Copied.";
  } catch {
    copied.textContent = "The browser did not allow that. The link is selected, so copy it by hand.";
  }
});
