package guest

import (
	"sync"

	"github.com/fumehood/fumehood/internal/wire"
)

// connections are those that the guest has from daemons.
type connections struct {
	mu    sync.Mutex
	files map[wire.Conn]bool
}

func (c *connections) serve(file wire.Conn, handle wire.Handler) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files[file] = true
	go func() {
		wire.Serve(file, handle)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.files, file)
	}()
}

func (c *connections) closeAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for file := range c.files {
		_ = file.Close()
	}
}
