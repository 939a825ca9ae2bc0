package server

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/fumehood/fumehood/api"
)

func (s *Server) networkRoutes() {
	const network, har = "/v1/sandboxes/{box}/network", "application/json"
	answer(s, operation("GET "+network, "getNetwork", "Say what it may reach"), s.getNetwork)
	answer(s, operation("PUT "+network, "setNetwork", "Replace its network policy"), s.setNetwork)
	answer(s, operation("PATCH "+network, "changeNetwork", "Edit its network policy"), s.changeNetwork)
	list(s, operation("GET "+network+"/events", "listNetworkEvents", "List its look-ups, connections and requests"), s.listNetworkEvents)
	produce(s, operation("GET /v1/sandboxes/{box}/recording", "getRecording", "Get its HTTP traffic so far, as HAR"), har, &huma.Schema{Type: huma.TypeObject}, s.getRecording)
	answer(s, creating(uploading(operation("POST /v1/recordings", "uploadRecording", "Upload a HAR file, for sandboxes to replay"), "application/octet-stream")), s.uploadRecording)
}

func (s *Server) getNetwork(ctx context.Context, in *BoxPath) (api.NetworkPolicy, error) {
	box, err := s.find(ctx, *in)
	if err != nil {
		return api.NetworkPolicy{}, err
	}
	return box.NetworkPolicy(), nil
}

func (s *Server) listNetworkEvents(ctx context.Context, in *BoxPath) ([]api.NetworkEvent, error) {
	box, err := s.find(ctx, *in)
	if err != nil {
		return nil, err
	}
	return box.NetworkEvents()
}

type setNetworkInput struct {
	BoxPath
	Body api.NetworkPolicy
}

func (s *Server) setNetwork(ctx context.Context, in *setNetworkInput) (api.NetworkPolicy, error) {
	box, err := s.find(ctx, in.BoxPath)
	if err != nil {
		return api.NetworkPolicy{}, err
	}
	err = box.SetNetwork(ctx, callerOf(ctx), in.Body)
	return box.NetworkPolicy(), err
}

type changeNetworkInput struct {
	BoxPath
	Body api.NetworkChange
}

func (s *Server) changeNetwork(ctx context.Context, in *changeNetworkInput) (api.NetworkPolicy, error) {
	box, err := s.find(ctx, in.BoxPath)
	if err != nil {
		return api.NetworkPolicy{}, err
	}
	err = box.ChangeNetwork(ctx, callerOf(ctx), in.Body)
	return box.NetworkPolicy(), err
}

func (s *Server) getRecording(ctx context.Context, in *BoxPath, w *replyWriter) error {
	box, err := s.find(ctx, *in)
	if err != nil {
		return err
	}
	return box.WriteRecording(w)
}

func (s *Server) uploadRecording(ctx context.Context, in *struct{ Upload }) (api.Recording, error) {
	return s.config.Recordings.Add(callerOf(ctx), in.body)
}
