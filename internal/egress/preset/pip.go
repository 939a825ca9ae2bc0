package preset

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/internal/policy"
)

// askPip has pip weigh its files, variables and defaults as it would for an
// install. "pip config list" would leave out the defaults, and the weighing.
const askPip = `
import glob, json, sys, sysconfig

# A machine may have no pip but the one that it puts in each new venv.
wheels = sysconfig.get_config_var("WHEEL_PKG_DIR") or sysconfig.get_path("stdlib") + "/ensurepip/_bundled"
sys.path += glob.glob(wheels + "/pip-*.whl")

from pip._internal.commands import create_command
from pip._internal.models.index import PyPI

options, _ = create_command("install").parse_args([])
json.dump({
    "indexes": [] if options.no_index else [options.index_url] + options.extra_index_urls,
    "links": options.find_links,
    "trusted": options.trusted_hosts,
    "builtin": {"index": PyPI.simple_url, "files": "https://" + PyPI.file_storage_domain},
}, sys.stdout)
`

func pip(ctx context.Context) (policy.Preset, error) {
	c := client{preset: "@pip", name: "pip"}
	var settings struct {
		Indexes, Links, Trusted []string
		Builtin                 struct{ Index, Files string }
	}
	if err := c.askJSON(ctx, &settings, "python3", "-c", askPip); err != nil {
		return policy.Preset{}, err
	}
	var servers, builtin mirrors
	indexes, links := servers.addAll(settings.Indexes), servers.addAll(settings.Links)
	if len(servers) == 0 {
		return policy.Preset{}, c.noServer()
	}
	if _, ok := builtin.add(settings.Builtin.Index); ok && slices.Contains(servers, builtin[0]) {
		servers.add(settings.Builtin.Files)
	}
	env := map[string]string{
		"PIP_FIND_LINKS":   strings.Join(links, " "),
		"PIP_TRUSTED_HOST": strings.Join(trustedAmong(settings.Trusted, slices.Concat(indexes, links)), " "),
	}
	if len(indexes) == 0 {
		env["PIP_NO_INDEX"] = "1"
	} else {
		env["PIP_INDEX_URL"], env["PIP_EXTRA_INDEX_URL"] = indexes[0], strings.Join(indexes[1:], " ")
	}
	return servers.preset(env), nil
}

// trustedAmong keeps the trusted hosts that the URLs have. Without that trust,
// pip passes over an index on plain HTTP.
func trustedAmong(trusted, urls []string) []string {
	return slices.DeleteFunc(trusted, func(host string) bool {
		return !slices.ContainsFunc(urls, func(text string) bool {
			u, err := url.Parse(text)
			return err == nil && (strings.EqualFold(host, u.Host) || strings.EqualFold(host, u.Hostname()))
		})
	})
}
