package claude

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/fumehood/fumehood/api"
)

// version is a model's, as 405 for 4.5.
type version int

// The versions from which things are different.
const (
	scrolls   version = 307 // computer_20250124
	longReply version = 405
	zooms     version = 406 // computer_20251124, which Opus 4.5 has too
	seesMore  version = 407
	toolset   version = 408
	binds     version = 501 // thinking holds only while all before it is unchanged
	newest    version = 9999
)

// versionInName matches both claude-3-7-sonnet and claude-opus-4-5, and takes no date for a minor.
var versionInName = regexp.MustCompile(`claude-(?:[a-z]+-)?(\d{1,2})(?:[-.](\d{1,2}))?(?:\D|$)`)

// versionOf takes a name that has none for a model newer than this code.
func versionOf(name string) version {
	match := versionInName.FindStringSubmatch(name)
	if match == nil {
		return newest
	}
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2]) // 0 if there is none
	return version(100*major + minor)
}

// computerTool returns the model's own, and the betas that it needs.
func (t *translation) computerTool(view api.Resolution) (tool anthropic.BetaToolUnionParam, betas []anthropic.AnthropicBeta) {
	width, height := int64(view.Width), int64(view.Height)
	switch {
	case t.version >= toolset:
		tool.OfComputerToolset20260801 = &anthropic.BetaComputerToolset20260801Param{}
	case t.version >= zooms || strings.Contains(t.name, "opus-4-5"):
		tool.OfComputerUseTool20251124 = &anthropic.BetaToolComputerUse20251124Param{DisplayWidthPx: width, DisplayHeightPx: height, EnableZoom: anthropic.Bool(true)}
		betas = append(betas, anthropic.AnthropicBetaComputerUse2025_11_24)
	case t.version >= scrolls:
		tool.OfComputerUseTool20250124 = &anthropic.BetaToolComputerUse20250124Param{DisplayWidthPx: width, DisplayHeightPx: height}
		betas = append(betas, anthropic.AnthropicBetaComputerUse2025_01_24)
	default:
		tool.OfComputerUseTool20241022 = &anthropic.BetaToolComputerUse20241022Param{DisplayWidthPx: width, DisplayHeightPx: height}
		betas = append(betas, anthropic.AnthropicBetaComputerUse2024_10_22)
	}
	return tool, betas
}
