package browser

import (
	"cmp"
	"context"
	"net/url"

	"github.com/fumehood/fumehood/api"
)

const stateVersion = 1

// cookie is an [api.Cookie] as the protocol has it.
type cookie struct {
	api.Cookie
	PartitionKey *partition `json:"partitionKey,omitempty"`
}

type partition struct {
	TopLevelSite         string `json:"topLevelSite"`
	HasCrossSiteAncestor bool   `json:"hasCrossSiteAncestor"`
}

func (a *action) exportState(ctx context.Context) error {
	var jar struct{ Cookies []cookie }
	if err := a.in.root.Call(ctx, "Storage.getCookies", nil, &jar); err != nil {
		return err
	}
	state := &api.BrowserState{Version: stateVersion, Cookies: []api.Cookie{}, Origins: []api.SiteStorage{}}
	for _, c := range jar.Cookies {
		c.SameSite = cmp.Or(c.SameSite, "Lax") // which Playwright needs, and Chromium assumes
		if c.PartitionKey != nil {
			c.Cookie.PartitionKey = c.PartitionKey.TopLevelSite
		}
		state.Cookies = append(state.Cookies, c.Cookie)
	}
	a.result.State = state
	origins := a.in.browser.origins.list()
	return a.in.visit(ctx, origins, func(i int, page node) error {
		site := api.SiteStorage{Origin: origins[i]}
		err := page.ask(ctx, &site.LocalStorage, "readStorage")
		if len(site.LocalStorage) > 0 {
			state.Origins = append(state.Origins, site)
		}
		return err
	})
}

// importState adds to what the browser has.
func (a *action) importState(ctx context.Context) error {
	if a.State.Version > stateVersion {
		return api.Errorf(api.Invalid, "the state has version %d, and this release reads up to %d", a.State.Version, stateVersion).WithHint("upgrade Fumehood")
	}
	var origins []string
	for _, site := range a.State.Origins {
		u, err := url.Parse(site.Origin)
		if err != nil || !isWebOrigin(site.Origin) || u.Host == "" {
			return api.Errorf(api.Invalid, "%.200q is not an origin", site.Origin).WithHint("write it like https://example.com")
		}
		origins = append(origins, u.Scheme+"://"+u.Host)
	}
	for _, c := range a.State.Cookies {
		if err := a.in.setCookie(ctx, c); err != nil {
			return err
		}
	}
	return a.in.visit(ctx, origins, func(i int, page node) error {
		a.in.browser.origins.add(origins[i])
		return page.ask(ctx, nil, "writeStorage", a.State.Origins[i].LocalStorage)
	})
}

// setCookie takes one at a time, since Chromium does not say which it refuses.
func (in *instance) setCookie(ctx context.Context, given api.Cookie) error {
	c := cookie{Cookie: given}
	c.Path, c.Expires = cmp.Or(c.Path, "/"), cmp.Or(c.Expires, -1)
	if given.PartitionKey != "" {
		c.PartitionKey = &partition{TopLevelSite: given.PartitionKey, HasCrossSiteAncestor: true}
	}
	err := in.root.Call(ctx, "Storage.setCookies", params{"cookies": []cookie{c}}, nil)
	if refused(err) {
		return api.Errorf(api.Invalid, "the browser refuses the cookie %.100q of %.200q: %v", c.Name, c.Domain, err)
	}
	return err
}
