package cli

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

// printTraffic lists the network events of a sandbox, or of the job in args.
func (a *app) printTraffic(ctx context.Context, box client.Box, args []string, slowest bool) error {
	events, err := box.NetworkEvents(ctx)
	if err != nil {
		return err
	}
	if len(args) > 0 {
		id, err := parseJobID(args[0])
		if err != nil {
			return err
		}
		events = slices.DeleteFunc(events, func(event api.NetworkEvent) bool { return event.Step != id })
	}
	if slowest {
		slices.SortStableFunc(events, func(x, y api.NetworkEvent) int { return cmp.Compare(y.DurationMS, x.DurationMS) })
	}
	heading := []string{"STEP", "STARTED", "TOOK", "SENT", "RECEIVED", "VERDICT", "WHAT", "RESULT"}
	return printList(a, events, heading, func(event api.NetworkEvent) []string {
		return []string{
			stepOrDash(event.Step), when(event.StartedAt), took(event.DurationMS), api.Size(event.Sent).String(), api.Size(event.Received).String(),
			string(event.Verdict), clipped(eventSubject(event)), eventResult(event),
		}
	})
}

func stepOrDash(step int) string {
	if step == 0 {
		return "-"
	}
	return strconv.Itoa(step)
}

func eventSubject(event api.NetworkEvent) string {
	switch {
	case event.Kind == api.Lookup:
		return "lookup " + event.Protocol + " " + event.Host
	case event.URL != "":
		return event.Method + " " + event.URL
	case event.Port == 0:
		return event.Protocol + " " + event.Host
	default:
		return event.Protocol + " " + net.JoinHostPort(event.Host, strconv.Itoa(event.Port))
	}
}

func eventResult(event api.NetworkEvent) string {
	var parts []string
	add := func(set bool, part string) {
		if set {
			parts = append(parts, part)
		}
	}
	add(event.Status != 0, strconv.Itoa(event.Status))
	add(event.Open, "open")
	add(event.Error != "", event.Error)
	add(len(event.Secrets) > 0, "sent "+strings.Join(event.Secrets, ", "))
	add(event.Verdict == api.Deny, "rule: "+event.Rule)
	add(event.Hint != "", event.Hint)
	return cmp.Or(strings.Join(parts, "; "), "ok")
}
