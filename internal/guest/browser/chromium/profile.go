package chromium

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// prepareFolder clears what an earlier process left, but for the profile.
func (c Config) prepareFolder() error {
	profile := filepath.Join(c.userData(), "Default")
	return errors.Join(
		os.RemoveAll(c.temporary()),
		os.RemoveAll(filepath.Join(c.userData(), "SingletonLock")), // it names a host, and a fork has another name
		os.RemoveAll(filepath.Join(c.Folder, ".config")),           // crash dumps
		os.MkdirAll(c.temporary(), 0o700),
		os.MkdirAll(profile, 0o700),
		writePreferences(filepath.Join(profile, "Preferences"), c.preferences()),
		writePreferences(filepath.Join(c.userData(), "Local State"), map[string]any{
			"dns_over_https.mode":     "off",
			"background_mode.enabled": false,
		}),
	)
}

func (c Config) preferences() map[string]any {
	return map[string]any{
		// What the policy CACertificates sets, which itself needs a file in /etc.
		"certificates.ca_certificates": certificates(c.Authority),

		// No requests of its own.
		"newtab_page_location_override":  "about:blank",
		"net.network_prediction_options": 2, // never
		"alternate_error_pages.enabled":  false,
		"browser.enable_spellchecking":   false, // it fetches dictionaries
		"spellcheck.dictionaries":        []string{},
		"spellcheck.dictionary":          "",
		"safebrowsing.enabled":           false,
		"search.suggest_enabled":         false,
		"signin.allowed":                 false,
		"signin.allowed_on_next_startup": false,

		// No bubbles and no bars.
		"autofill.credit_card_enabled":         false,
		"autofill.profile_enabled":             false,
		"bookmark_bar.show_on_all_tabs":        false,
		"credentials_enable_service":           false,
		"download_bubble.partial_view_enabled": false,
		"translate.enabled":                    false,

		"browser.custom_chrome_frame": !c.Headless, // the tabs are the title bar
		"download.default_directory":  c.Downloads,
		"savefile.default_directory":  c.Downloads,
	}
}

func certificates(text []byte) [][]byte {
	all := [][]byte{}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		all = append(all, block.Bytes)
	}
	return all
}

// writePreferences nests values by the dots in their names.
func writePreferences(path string, values map[string]any) error {
	root := map[string]any{}
	for name, value := range values {
		parts := strings.Split(name, ".")
		group := root
		for _, part := range parts[:len(parts)-1] {
			if group[part] == nil {
				group[part] = map[string]any{}
			}
			group = group[part].(map[string]any)
		}
		group[parts[len(parts)-1]] = value
	}
	text, err := json.Marshal(root)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}
