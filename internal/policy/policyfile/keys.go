package policyfile

import (
	"reflect"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/fumehood/fumehood/api"
)

// schemaKey tells an editor where the schema is, and means nothing here.
const schemaKey = "$schema"

// field is a key of a policy file.
type field struct {
	reflect.StructField
	key      string
	required bool
}

func fieldsOf(object reflect.Type) (fields []field) {
	for _, f := range reflect.VisibleFields(object) {
		if !f.Anonymous {
			key, _, optional := strings.Cut(f.Tag.Get("json"), ",")
			fields = append(fields, field{StructField: f, key: key, required: !optional})
		}
	}
	return fields
}

// foldKey makes add_hosts, Add-Hosts and addHosts the same.
func foldKey(key string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(key), "_", ""), "-", "")
}

// unknownKey suggests the nearest key of the object, or a nearer one elsewhere.
func unknownKey(key string, object reflect.Type) error {
	const longest = 80 // of what is compared
	folded := foldKey(key[:min(len(key), longest)])
	var nearest, place string
	least := 2 * longest
	consider := func(candidate, where string, handicap int) {
		if distance := levenshtein.ComputeDistance(folded, foldKey(candidate)) + handicap; distance < least {
			nearest, place, least = candidate, where, distance
		}
	}
	var keys []string
	for _, f := range fieldsOf(object) {
		keys = append(keys, f.key)
		consider(f.key, "", 0)
	}
	eachKey(reflect.TypeFor[api.Policy](), "", func(candidate, parent string) {
		if parent == "" {
			consider(candidate, ", which belongs at the top", 1)
		} else {
			consider(candidate, ", which belongs under "+parent, 1)
		}
	})
	return invalid("unknown key %.80q; the nearest is %q%s", key, nearest, place).WithHint("the keys here are %s", strings.Join(keys, ", "))
}

// eachKey visits the keys of a type at every depth, with their parent's path.
func eachKey(t reflect.Type, path string, visit func(key, parent string)) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		eachKey(t.Elem(), path, visit)
	case reflect.Struct:
		for _, f := range fieldsOf(t) {
			visit(f.key, path)
			eachKey(f.Type, strings.TrimPrefix(path+"."+f.key, "."), visit)
		}
	}
}
