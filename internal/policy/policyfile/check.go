package policyfile

import (
	"reflect"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

// checkVersion comes first, since a newer file's keys would all seem unknown.
func checkVersion(root *yaml.Node) error {
	if root.Kind != yaml.MappingNode {
		return nil
	}
	for both := range slices.Chunk(root.Content, 2) {
		if version, err := strconv.Atoi(both[1].Value); err == nil && foldKey(both[0].Value) == "version" {
			return atLine(both[1].Line, check("version", version))
		}
	}
	return nil
}

// check judges the value of key, or an item of it, as soon as it is read and its
// line is known. It asks package policy about a policy that holds nothing else.
func check(key string, value any) error {
	if err := checkTiers(key, value); err != nil {
		return err
	}
	var alone api.NetworkPolicy
	rule := api.Rule{Action: api.Mock, Host: "*"}
	switch value := value.(type) {
	case api.NetworkPolicy:
		alone = value
	case api.NetworkMode:
		alone.Mode = value
	case api.Rule:
		rule = value
	case api.Verdict:
		rule.Action = value
	case *api.MockResponse:
		rule.Response = value
	case map[string]string:
		if key == "add_hosts" {
			alone.AddHosts = value
		}
	case api.Duration:
		if alone.AskTimeout = value; value == 0 {
			return invalid("%s must be above zero", key).WithHint("leave it out for the default")
		}
	case api.Size:
		if value == 0 {
			return invalid("%s must be above zero", key).WithHint("leave it out for no cap; to allow no upload, use download_only")
		}
	case []string, []int:
		// One whose items are all commented out must not come to mean "all".
		if (key == "ports" || key == "methods" || key == "paths") && reflect.ValueOf(value).Len() == 0 {
			return invalid("%s is empty", key).WithHint("list some, or leave it out for the default")
		}
	case int:
		switch {
		case key == "ports":
			rule.Ports = []int{value}
		case key == "version" && value > api.PolicyVersion:
			return invalid("the policy has version %d, and this release reads up to %d", value, api.PolicyVersion).WithHint("upgrade Fumehood")
		case key == "version" && value < 1:
			return invalid("there is no version %d", value).WithHint("write: version: %d", api.PolicyVersion)
		}
	case string:
		switch key {
		case "allow", "deny", "ask":
			alone.Allow = []string{value}
		case "secrets":
			alone.Secrets = []string{value}
		case "host":
			rule.Host = value
		case "methods":
			rule.Methods = []string{value}
		case "paths":
			rule.Paths = []string{value}
		case "rate":
			rule.Rate = value
		}
	}
	if _, err := policy.CleanRule(rule); err != nil {
		return err
	}
	_, err := policy.CleanNetwork(alone)
	return err
}
