package cli

import (
	"maps"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/textfile"
)

// envFlags are --env and --env-file.
type envFlags struct{ pairs, files []string }

func (f *envFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.pairs, "env", "e", nil, "set a variable to `K=V`; a bare K passes on yours; repeatable")
	cmd.Flags().StringArrayVar(&f.files, "env-file", nil, "read variables from `FILE`; repeatable")
}

// read gathers the variables. Later ones win, and --env wins over a file.
func (f *envFlags) read() (map[string]string, error) {
	env := map[string]string{}
	for _, path := range f.files {
		variables, err := readEnvFile(path)
		if err != nil {
			return nil, api.Errorf(api.Invalid, "--env-file %s: %v", path, err)
		}
		maps.Copy(env, variables)
	}
	for _, pair := range f.pairs {
		name, value, given := strings.Cut(pair, "=")
		if !isVariableName(name) {
			return nil, api.Errorf(api.Invalid, "--env: %q is not a variable's name", name).WithHint("write it as NAME=VALUE")
		}
		if !given {
			value, given = os.LookupEnv(name)
		}
		if given {
			env[name] = value
		}
	}
	return env, nil
}

func readEnvFile(path string) (map[string]string, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return parseEnvFile(data, os.LookupEnv)
}
