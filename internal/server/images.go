package server

import (
	"context"

	"github.com/fumehood/fumehood/api"
)

func (s *Server) imageRoutes() {
	failedPull := func(failure *api.Error) api.PullEvent { return api.PullEvent{Error: failure} }
	list(s, operation("GET /v1/images", "listImages", "List images"), s.listImages)
	stream(s, operation("POST /v1/images/pull", "pullImage", "Fetch an image from its registry"), failedPull, s.pullImage)
	list(s, uploading(operation("POST /v1/images/import", "importImages", "Add the images in an archive"), "application/x-tar"), s.importImages)
	perform(s, operation("DELETE /v1/images", "removeImage", "Remove an image"), s.removeImage)
}

func (s *Server) listImages(ctx context.Context, _ *struct{}) ([]api.Image, error) {
	return s.config.Images.List(callerOf(ctx))
}

func (s *Server) pullImage(ctx context.Context, in *struct{ Body api.Pull }, emit func(api.PullEvent) error) error {
	image, err := s.config.Images.Pull(ctx, callerOf(ctx), in.Body, func(progress api.PullEvent) {
		_ = emit(progress) // a caller who is gone also ends ctx
	})
	if err != nil {
		return err
	}
	return emit(api.PullEvent{Image: &image})
}

type importInput struct {
	Upload
	Ref string `query:"ref" doc:"The image's name; needed if the archive gives none."`
}

func (s *Server) importImages(ctx context.Context, in *importInput) ([]api.Image, error) {
	return s.config.Images.Import(ctx, callerOf(ctx), in.Ref, in.body)
}

type imageInput struct {
	Ref string `query:"ref" required:"true"`
}

func (s *Server) removeImage(ctx context.Context, in *imageInput) error {
	return s.config.Images.Remove(callerOf(ctx), in.Ref)
}
