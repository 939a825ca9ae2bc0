package main

import (
	"fmt"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver/wasm/wasmtest"
)

// cachedModule runs a C program that prints a line, in a sandbox that exists and in a new one.
func cachedModule(l *lab) (rows []row, err error) {
	binary, err := wasmtest.FromC("#include <stdio.h>\nint main(void) { puts(\"hello\"); }")
	if err != nil {
		return nil, err
	}
	module, err := l.client.EnsureModule(l.ctx, binary)
	if err != nil {
		return nil, err
	}
	spec, command := api.Spec{Tier: api.Wasm}, api.Command{Argv: []string{"hello.wasm"}, Module: module.Digest}
	box, err := l.createAndRun(spec)
	if err != nil {
		return nil, err
	}
	greeted := func(result api.Result, err error) error {
		if err == nil && result.Stdout != "hello\n" {
			err = fmt.Errorf("the module ended as %+v", result)
		}
		return err
	}
	for _, way := range []struct {
		work string
		do   func() error
	}{
		{"API: exec a cached module in a wasm sandbox", func() error { return greeted(box.Exec(l.ctx, command)) }},
		{"API: run it in a throwaway one", func() error { return greeted(l.client.Run(l.ctx, api.Run{Sandbox: spec, Command: command})) }},
	} {
		ours, peer, err := alternate(2000, way.do, nil, l.command("/bin/true"))
		if err != nil {
			return nil, err
		}
		rows = append(rows, ratio(way.work, ours.median(), bare, peer.median(), 1)...)
	}
	return rows, box.Remove(l.ctx)
}
