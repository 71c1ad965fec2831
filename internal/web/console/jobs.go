package console

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/prpod/prpod/internal/login"
	"github.com/prpod/prpod/internal/login/provider"
	"github.com/prpod/prpod/internal/web"
	"github.com/prpod/prpod/internal/web/site"
)

// admitJob trades an Actions job's OIDC token for a token to one preview, which need not exist yet.
// The audience is the preview's origin, so a token that was sent to another address is of no use here.
func (v *visit) admitJob() {
	ctx, cancel := context.WithTimeout(v.r.Context(), provider.Timeout)
	defer cancel()
	end := site.Of(v.snapshot, v.r.URL.Query().Get("host"))
	number, _ := strconv.Atoi(v.r.URL.Query().Get("number")) // no preview has the number 0
	switch id, err := v.Actions.Check(ctx, v.r.Header.Get(login.HeaderToken), v.cfg.Origin(end.Host), end.Repository); {
	case errors.Is(err, provider.ErrRefused):
		jobRefusedPage(err).Write(v.w, v.r)
	case err != nil:
		v.Log.Warn("an Actions job's token cannot be checked", "error", err)
		jobUnchecked.Write(v.w, v.r)
	default:
		v.Log.Info("an Actions job was let in", "repository", end.Repository, "preview", end.PreviewName(number))
		grant := login.Grant{User: "actions:" + string(end.Repository), Repository: end.Repository, RepositoryID: id}
		v.w.Header().Set("Cache-Control", "no-store")
		web.JSON(v.w, http.StatusOK, login.IssueForPreview(v.Keys, v.cfg, grant, end.PreviewName(number)))
	}
}
