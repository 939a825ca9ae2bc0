package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent"
	"github.com/fumehood/fumehood/internal/agent/model"
	"github.com/fumehood/fumehood/internal/agent/pace"
	"github.com/fumehood/fumehood/internal/agent/trajectory"
)

// instant is a model that types another number each time. Like a real one, it is sent the latest pictures.
type instant struct{ asked int }

func (*instant) View(screen api.Resolution) api.Resolution { return screen }

func (m *instant) Ask(_ context.Context, request *model.Request) (*model.Reply, error) {
	for _, turn := range request.Turns[max(0, len(request.Turns)-3):] {
		for _, result := range turn.Results {
			if _, err := request.Load(result.Picture); err != nil || result.Failed {
				return nil, fmt.Errorf("a step gave %q: %w", result.Text, err)
			}
		}
	}
	m.asked++
	typing := api.DesktopAction{Type: api.DesktopType, Text: fmt.Sprint(m.asked, " ")}
	return &model.Reply{Calls: []model.Call{{Name: "type", Computer: &model.Computer{Desktop: []api.DesktopAction{typing}}}}}, nil
}

func agentSteps(l *lab) ([]row, error) {
	const steps, quiet = 1000, 10 * time.Millisecond
	box, err := l.createAndRun(api.Spec{Desktop: true, Checkpoint: api.EveryStep})
	if err != nil {
		return nil, err
	}
	_, err = box.Desktop().Do(l.ctx, api.DesktopAction{Type: api.DesktopLaunch, Argv: []string{"xterm", "-maximized", "-e", "cat"}})
	info, infoErr := box.Info(l.ctx)
	shelf, shelfErr := agent.OpenShelf(l.dir+"/agents", "", func(string) (model.Model, model.Endpoint, error) { return new(instant), model.Endpoint{}, nil })
	if err := errors.Join(err, infoErr, shelfErr); err != nil {
		return nil, err
	}
	task, err := shelf.Begin(l.ctx, l.client, agent.Order{Prompt: "Type.", Sandbox: info.ID, Settings: agent.Settings{
		Model: "instant", Budget: agent.Budget{Steps: steps}, Rate: pace.Rate{Burst: steps}, Settle: api.Duration(quiet),
	}})
	if err != nil {
		return nil, err
	}
	var times samples
	heap, last := map[int]float64{}, time.Now()
	task.Watch = func(entry trajectory.Entry) {
		if entry.Kind != trajectory.Step {
			return
		}
		if times = append(times, time.Since(last)); entry.Step == steps/4 || entry.Step == steps {
			heap[entry.Step] = liveHeapMB()
		}
		last = time.Now()
	}
	summary, err := task.Run(l.ctx)
	if err != nil || summary.Steps != steps {
		return nil, errors.Join(err, fmt.Errorf("the task ended as %+v", summary))
	}
	return []row{
		{work: "An agent's step, less the settle's 10 ms of quiet", ours: ms(times.median() - quiet), figure: (times.median() - quiet).Seconds() * 1000, target: 30, unit: " ms"},
		{
			work: "The agent's live memory at step 1,000", ours: fmt.Sprintf("%.2f MB", heap[steps]), peer: fmt.Sprintf("at step 250, %.2f MB", heap[steps/4]),
			figure: heap[steps] - heap[steps/4], target: 1, unit: " MB",
		},
	}, errors.Join(box.Remove(l.ctx), os.RemoveAll(l.dir+"/agents"))
}

func liveHeapMB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}
