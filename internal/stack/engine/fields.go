package engine

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/internal/stack"
)

// fields has the values of some objects by their place, such as "Secret db .data.password".
type fields map[string]string

func fieldsOf(objects []stack.Object) fields {
	all := fields{}
	for _, object := range objects {
		key := preview.KeyOf(object.Content)
		for name, value := range object.Content.Object {
			data, isData := value.(map[string]any)
			if !key.Is(preview.Secret) || !isData || name != "data" && name != "stringData" {
				all.add(key.String()+" ."+name, value)
				continue
			}
			for entry, value := range data {
				if decoded, err := base64.StdEncoding.DecodeString(fmt.Sprint(value)); err == nil && name == "data" {
					value = string(decoded)
				}
				all.add(key.String()+" .data."+entry, value)
			}
		}
	}
	return all
}

// add knows an item of a list by its name, and a line of a file by its setting, so that one that is
// put before it does not move it.
func (f fields) add(place string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			f.add(place+"."+key, field)
		}
	case []any:
		for _, item := range value {
			named, _ := item.(map[string]any)
			name, _ := named["name"].(string)
			f.add(place+"["+name+"]", item)
		}
	default:
		text := fmt.Sprint(value)
		f[place] += text
		for line := range strings.Lines(text) {
			if end := strings.IndexAny(line, ":="); end > 0 && end < 60 && line != text && strings.Trim(line[end:], "=\r\n") != "" {
				f[place+" "+strings.TrimSpace(line[:end])] += line
			}
		}
	}
}

func (f fields) has(place string) bool {
	_, ok := f[place]
	return ok
}

// changedIn lists the places that both have, with different values. An object whose name has changed
// counts as one place.
func (f fields) changedIn(other fields) (places []string) {
	for place, value := range f {
		changed, ok := other[place]
		if ok && changed != value || !ok && strings.HasSuffix(place, " .metadata.name") {
			places = append(places, place)
		}
	}
	slices.Sort(places)
	return places
}
