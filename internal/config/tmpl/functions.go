package tmpl

import (
	"crypto/sha512"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/goutils"
	sprig "github.com/go-task/slim-sprig/v3"
	"github.com/huandu/xstrings"
)

const escapeFunc = "_escapeDollars"

// fromSprig lists the functions that are Sprig's own, each with its "must" form if it has one.
// They are listed so that a later Sprig adds none unseen: [estimate] must know each one that can
// make much from little. Left out are those that use the clock, chance, the environment, the
// operating system or the network, those that change a dict, keys and values, whose order is random,
// and some that a Pod has no use for, such as those about Go's types.
const fromSprig = `
	upper title trim trimAll trimall trimPrefix trimSuffix substr repeat indent nindent cat quote squote
	contains hasPrefix hasSuffix plural join split splitn splitList toString toStrings
	regexMatch regexFind regexFindAll regexReplaceAll regexReplaceAllLiteral regexSplit regexQuoteMeta
	b64enc b64dec b32enc b32dec sha1sum sha256sum adler32sum toJson toRawJson toPrettyJson fromJson
	base dir clean ext isAbs urlParse urlJoin
	list tuple first rest last initial append push prepend concat reverse uniq without has compact chunk mustSlice
	until untilStep seq dict get hasKey pick omit pluck dig
	empty coalesce all any ternary fail
	atoi int int64 float64 toDecimal add add1 sub mul div mod max min ceil floor round`

// functions returns every function that a template can call, but for the [builtins].
var functions = sync.OnceValue(func() template.FuncMap {
	library := sprig.TxtFuncMap()
	all := template.FuncMap{
		// These four are older than prpod's use of Sprig, whose trunc counts bytes.
		"lower":   strings.ToLower,
		"trunc":   Trunc,
		"replace": func(from, to, text string) string { return strings.ReplaceAll(text, from, to) },
		"default": orDefault,

		// Go has these. They are named here so that their calls are paid for.
		"print":    fmt.Sprint,
		"printf":   fmt.Sprintf,
		"println":  fmt.Sprintln,
		"html":     template.HTMLEscaper,
		"js":       template.JSEscaper,
		"urlquery": template.URLQueryEscaper,

		// slim-sprig, which starts in a quarter of Sprig's time, lacks these. They come from the
		// libraries that Sprig takes them from.
		"camelcase":  xstrings.ToPascalCase,
		"kebabcase":  xstrings.ToKebabCase,
		"snakecase":  xstrings.ToSnakeCase,
		"swapcase":   goutils.SwapCase,
		"untitle":    func(text string) string { return goutils.Uncapitalize(text) },
		"initials":   func(text string) string { return goutils.Initials(text) },
		"wrap":       func(width int, text string) string { return goutils.Wrap(text, width) },
		"wrapWith":   func(width int, end, text string) string { return goutils.WrapCustom(text, width, end, true) },
		"abbrev":     func(width int, text string) string { return abbreviate(0, width, text) },
		"abbrevboth": abbreviate,
		"sha512sum":  func(text string) string { return fmt.Sprintf("%x", sha512.Sum512([]byte(text))) },

		// Sprig's nospace garbles text that is not ASCII, and its sortAlpha would sort the PR's own labels.
		"nospace": func(text string) string { return strings.Join(strings.Fields(text), "") },
		"sortAlpha": func(list any) []string {
			return slices.Sorted(slices.Values(library["toStrings"].(func(any) []string)(list)))
		},

		exposedFunc: exposed,
		URLFunc:     ofApp(URLFunc),
		AddressFunc: ofApp(AddressFunc),
		escapeFunc:  escapeDollars,
	}
	for name := range strings.FieldsSeq(fromSprig) {
		all[name] = library[name]
		if must := "must" + strings.ToUpper(name[:1]) + name[1:]; library[must] != nil {
			all[must] = library[must]
		}
	}
	return all
})

// builtins names, for the parser, those of Go's functions that make no new text or list. Go's
// slice stays, since Sprig's cannot cut text.
var builtins = sync.OnceValue(func() map[string]any {
	names := map[string]any{}
	for name := range strings.FieldsSeq("and or not call index slice len eq ne lt le gt ge") {
		names[name] = true
	}
	return names
})

// Functions lists the names of the functions.
func Functions() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(functions())), maps.Keys(builtins()))
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return name == escapeFunc })
}

// IsLeftOut reports whether Sprig has a function that a template here cannot call.
func IsLeftOut(name string) bool {
	return functions()[name] == nil && (sprig.TxtFuncMap()[name] != nil || strings.HasPrefix(name, "rand") || name == "uuidv4" || name == "shuffle")
}

// Trunc keeps the first n characters, or the last -n.
func Trunc(n int, text string) string {
	runes := []rune(text)
	if n < 0 {
		return string(runes[max(0, len(runes)+n):])
	}
	return string(runes[:min(n, len(runes))])
}

func orDefault(fallback, given any) any {
	if set, _ := template.IsTrue(given); set {
		return given
	}
	return fallback
}

// abbreviate leaves the text as it is if the width has no room for the dots.
func abbreviate(offset, width int, text string) string {
	short, err := goutils.AbbreviateFull(text, offset, width)
	if err != nil {
		return text
	}
	return short
}

func escapeDollars(given any) string { return strings.ReplaceAll(fmt.Sprint(given), "$", "$$") }
