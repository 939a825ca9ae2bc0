package image

import (
	"context"
	"sync"
)

// A keyedLock is a mutex for each string, which a waiter can give up on.
type keyedLock struct {
	held sync.Map // of channels that close on unlock
}

func (k *keyedLock) lock(ctx context.Context, key string) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		other, taken := k.held.LoadOrStore(key, released)
		if !taken {
			return func() {
				k.held.Delete(key)
				close(released)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// lockAll takes the keys in order, all or none.
func (k *keyedLock) lockAll(ctx context.Context, keys []string) (unlock func(), err error) {
	if len(keys) == 0 {
		return func() {}, nil
	}
	first, err := k.lock(ctx, keys[0])
	if err != nil {
		return nil, err
	}
	rest, err := k.lockAll(ctx, keys[1:])
	if err != nil {
		first()
		return nil, err
	}
	return func() { rest(); first() }, nil
}
