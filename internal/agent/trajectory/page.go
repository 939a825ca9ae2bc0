package trajectory

import (
	"bufio"
	"crypto/sha256"
	_ "embed" // the page's template and style
	"encoding/base64"
	"html/template"
	"io"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string

	pageTemplate = template.Must(template.New("").Funcs(wording).Parse(pageSource))
)

// row is an entry as the page shows it.
type row struct {
	Entry
	Elapsed string
	Before  *figure // the screen on which a step acted, if it has marks
	After   *figure
}

// WriteHTML writes one page that has no script and makes no request. It holds
// only one picture in memory at a time.
func (t *Trajectory) WriteHTML(w io.Writer) error {
	out := bufio.NewWriter(w)
	styleHash := sha256.Sum256([]byte(pageStyle))
	err := pageTemplate.ExecuteTemplate(out, "head", map[string]any{
		"Title": t.Title, "Facts": t.Facts, "Entries": t.Entries,
		"Style": template.CSS(pageStyle), "StyleHash": base64.StdEncoding.EncodeToString(styleHash[:]),
	})
	if err != nil {
		return err
	}
	pictures := album{out: out, load: t.Load, embedded: map[string]*figure{}}
	var screen *figure
	for _, entry := range t.Entries {
		r := row{Entry: entry, Elapsed: clockTime(entry.At.Sub(t.Entries[0].At)), Before: screen.markedBy(entry)}
		if entry.Picture != "" {
			if r.After, err = pictures.embed(entry.Picture); err != nil {
				return err
			}
			if !entry.Detail {
				screen = r.After
			}
		}
		if err := pageTemplate.ExecuteTemplate(out, "row", r); err != nil {
			return err
		}
	}
	if err := pageTemplate.ExecuteTemplate(out, "foot", nil); err != nil {
		return err
	}
	return out.Flush()
}
