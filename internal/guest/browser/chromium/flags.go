package chromium

import "strings"

// nowhere stands in for a service that no switch turns off. Chromium refuses the
// port before it opens a socket.
const nowhere = "http://127.0.0.1:1/"

var disabledFeatures = []string{
	// Each of these calls a service of its own accord.
	"AimEnabled", "AutofillServerCommunication", "MediaRouter", "NetworkTimeServiceQuerying",
	"OptimizationHints", "PreconnectToSearch", "Translate", "LensOverlay",
	// This looks up _PORT._https.HOST, a name that no rule for HOST allows.
	"UseDnsHttpsSvcb",
	// These try port 443 for a URL that says http.
	"HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable",
	// These keep a further process for the list beneath the address bar.
	"WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "PreloadTopChromeWebUI",
	// This drops input while a new page still shows the old one's picture.
	"PaintHolding",
}

func (c Config) flags() []string {
	flags := []string{
		"--remote-debugging-pipe",
		"--user-data-dir=" + c.userData(),
		"--no-sandbox", // its own needs namespaces, which ours denies
		"--test-type",  // no bar that warns of the above

		// The folder is memory, and there is no GPU.
		"--disable-dev-shm-usage", "--disk-cache-size=33554432", "--disable-breakpad",
		"--disable-gpu", "--enable-unsafe-swiftshader",

		// No questions.
		"--no-first-run", "--no-default-browser-check", "--disable-search-engine-choice-screen",
		"--password-store=basic", "--hide-crash-restore-bubble", "--noerrdialogs", "--deny-permission-prompts",
		"--disable-hang-monitor", "--disable-popup-blocking", "--disable-prompt-on-repost",

		// No requests of its own.
		"--disable-background-networking", "--disable-component-update", "--disable-default-apps",
		"--disable-component-extensions-with-background-pages", "--disable-domain-reliability",
		"--disable-field-trial-config", "--disable-sync", "--no-pings", "--disable-auto-reload",
		"--disable-quic", // UDP is denied
		"--gaia-url=" + nowhere, "--gcm-checkin-url=" + nowhere, "--component-updater=url-source=" + nowhere,
		"--disable-features=" + strings.Join(disabledFeatures, ","),

		// Pages behave the same whether or not they are seen, or were seen before.
		"--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows",
		"--disable-renderer-backgrounding", "--disable-back-forward-cache", "--allow-pre-commit-input",
	}
	if c.Headless {
		return append(flags, "--headless", "--window-size=1280,887", "about:blank")
	}
	return append(flags, "--ozone-platform=x11", "--start-maximized", "--force-renderer-accessibility", "--disable-smooth-scrolling", "about:blank")
}
