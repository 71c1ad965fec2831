package tmpl

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/template"
)

func sample() map[string]any {
	return map[string]any{"number": "12", "slug": "add-a-search-box-to-the-shop", "branch": "feat/Süche_1", "labels": []string{"ui", "bug"}}
}

func run(text string, data any) (string, error) {
	tree, err := Parse(text)
	if err != nil {
		return "", err
	}
	return New(tree).Execute(data, new(Budget))
}

// allocated counts bytes, which do not depend on how busy the machine is.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// allowed returns a limit for [allocated]. Under the race detector sync.Pool drops its items, so
// that each use of a regular expression may allocate 32 kB anew.
func allowed(megabytes uint64) uint64 {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		megabytes += 400
	}
	return megabytes << 20
}

func TestFunctions(t *testing.T) {
	for text, want := range map[string]string{
		`{{ .slug | trunc 20 | trimSuffix "-" }}`:                                   "add-a-search-box-to",
		`{{ trunc 7 .branch }} {{ trunc -5 .branch }} {{ lower .branch }}`:          "feat/Sü che_1 feat/süche_1",
		`{{ default "a" "" }} {{ default "a" 0 }} {{ replace "" "." "ab" }}`:        "a a .a.b.",
		`{{ slice .slug 0 3 }} {{ slice .labels 1 }}`:                               "add [bug]",
		`{{ .labels | sortAlpha | join "," }} {{ .labels }} {{ has "ui" .labels }}`: "bug,ui [ui bug] true",
		`{{ splitList "/" .branch | last | upper }} {{ (split "/" .branch)._0 }}`:   "SÜCHE_1 feat",
		`{{ regexReplaceAll "[^a-z0-9]+" (lower .branch) "-" }}`:                    "feat-s-che-1",
		`{{ kebabcase "FirstName" }} {{ camelcase "a_b" }} {{ nospace "é à" }}`:     "first-name AB éà",
		`{{ abbrev 5 "hello world" }} {{ abbrev 3 "hello" }} {{ wrap 1 "a b" }}`:    "he... hello a\nb",
		`{{ .branch | sha256sum | len }} {{ b64enc .number }} {{ toJson .labels }}`: `64 MTI= ["ui","bug"]`,
		`{{ add 30000 .number }} {{ range until 3 }}{{ . }}{{ end }} {{ seq 2 }}`:   "30012 012 1 2",
		`{{ without (list 1 2 2 3) 3 | uniq | mustReverse }}{{ nindent 2 "a" }}`:    "[2 1]\n  a",
	} {
		if got, err := run(text, sample()); got != want || err != nil {
			t.Errorf("%s gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestNoFunctionIsImpure(t *testing.T) {
	for name := range strings.FieldsSeq("env expandenv getHostByName now date ago durationRound randInt randAlpha uuidv4 shuffle keys values set unset osBase") {
		if _, err := Parse("{{ " + name + " }}"); err == nil || !IsLeftOut(name) {
			t.Errorf("%s can be called, or is not known as left out", name)
		}
	}
	if _, err := Parse("{{ " + stepFunc + " -1000 }}"); err == nil {
		t.Error("a template can refill its budget")
	}
}

// The meter is woven into the template, and must not show.
func TestAMeteredTemplateGivesWhatGoGives(t *testing.T) {
	for _, text := range []string{
		`{{ range $i, $label := .labels }}{{ if $i }}, {{ end }}{{ $label }}{{ else }}none{{ end }}`,
		`{{ range .none }}a{{ else }}none{{ end }} {{ range 3 }}{{ . }}{{ end }}`,
		`{{ range .labels }}{{ if eq . "ui" }}{{ continue }}{{ end }}{{ . }}{{ break }}{{ end }}`,
		" a {{- /* note */ -}} b {{ with $x := or .none .number }}{{ $x = print $x 1 }}{{ $x }}{{ else with .slug }}c{{ end }}",
		`{{ printf "%05s %[1]q %*d %v %%" .number 4 2 .labels }} {{ html "<" }} {{ js "'" }} {{ urlquery .branch }} {{ print nil }} {{ . }}`,
		`{{ if . }}{{ if eq (printf "%T" .) "string" }}{{ . }}{{ template "value" slice . 1 }}{{ else }}{{ template "value" .number }}{{ end }}{{ end }}`,
		`{{ range .labels }}{{ range $.labels }}{{ . }}{{ end }}{{ end }}{{ printf "%1000000s" "" | len }}`,
		strings.Repeat(strings.Repeat("x", 300)+`{{ "{{" }} $labels }}`, 3000),
	} {
		data := sample()
		data["none"] = []string(nil)
		var want strings.Builder
		if err := template.Must(template.New(templateName).Parse(text)).Execute(&want, data); err != nil {
			t.Fatal(err)
		}
		if got, err := run(text, data); got != want.String() || err != nil {
			t.Errorf("%.200s gives %.200q, %v; want %.200q", text, got, err, want.String())
		}
	}
}

func TestWhatWouldBlowUpIsRefusedBeforeItDoes(t *testing.T) {
	const wide = `{{ $x := printf "%100000s" "" }}`
	for _, text := range []string{
		wide + `{{ replace " " $x $x }}`,
		wide + `{{ replace "" $x $x }}`,
		wide + `{{ join $x (until 10000) }}`,
		wide + `{{ wrapWith 1 $x (repeat 100000 "a") }}`,
		wide + `{{ regexReplaceAll "" (trunc 2000 $x) $x }}`,
		wide + `{{ mustRegexFindAll "(.*x)|." $x -1 }}`,
		wide + `{{ regexMatch (repeat 100 ".{1000}") $x }}`,
		wide + `{{ split "" $x }}`,
		wide + `{{ printf (repeat 10000 "%[1]s") $x }}`,
		wide + `{{ print` + strings.Repeat(" $x", 1000) + ` }}`,
		wide + `{{ range 100 }}{{ $x }}{{ end }}`,
		wide + `{{ range 20000 }}{{ if eq $x $x }}{{ end }}{{ end }}`,
		wide + `{{ trimAll (repeat 100000 "é") $x }}`,
		`{{ repeat 1000000000 "a" }}`,
		`{{ indent 1000000000 "" }}`,
		`{{ nindent 100000 (repeat 10000 "\n") }}`,
		`{{ until 1000000000 }}`,
		`{{ until -1000000000 }}`,
		`{{ seq 1000000000 }}`,
		`{{ untilStep 1 9223372036854775807 9223372036854775805 }}`,
		`{{ printf (repeat 1000 "%1000000d") 1 }}`,
		`{{ printf "%1000000d" (until 1000) }}`,
		`{{ printf "%.*d" 1000000 (until 1000) }}`,
		`{{ uniq (until 50000) }}`,
		`{{ fromJson (print (repeat 9000 "[") (repeat 9000 "]")) | toPrettyJson }}`,
		`{{ $x := list 1 }}{{ range 100 }}{{ $x = list $x $x }}{{ end }}{{ $x }}`,
		`{{ $x := "<" }}{{ range 100 }}{{ $x = toJson $x }}{{ end }}`,
		`{{ $d := split "" (repeat 10000 "a") }}{{ range 10000 }}{{ range $d }}{{ break }}{{ end }}{{ end }}`,
		`{{ range or 1000000000000 .labels }}{{ end }}`,
		`{{ range 10000 }}{{ range 10000 }}{{ range 10000 }}{{ end }}{{ end }}{{ end }}`,
		strings.Repeat("{{ $a := 1 }}", 30_000),
		`{{ template "value" . }}`,
		`{{ if . }}{{ $rest := printf "%.50v" . | trunc -49 }}{{ template "value" slice $rest 1 }}{{ template "value" slice $rest 1 }}{{ end }}`,
	} {
		var err error
		bytes := allocated(func() { _, err = run(text, sample()) })
		if _, limited := errors.AsType[LimitError](err); !limited || bytes > allowed(48) {
			t.Errorf("%.150s gives %v, after it allocated %d MB in all", text, err, bytes>>20)
		}
	}
}

// This finds a function that can make much from little, and that estimate does not know.
func TestEveryFunctionIsBoundedOnExtremeArguments(t *testing.T) {
	numbers := make([]int, 2000)
	for i := range numbers {
		numbers[i] = i
	}
	texts := []any{"", " ", "a*", "%900000v", strings.Repeat("a \n", 5000), strings.Repeat("[", 5000) + strings.Repeat("]", 5000)}
	counts := []any{0, 1, -1, 20_000, 200_000_000, -200_000_000, math.MaxInt}
	all := slices.Concat(texts, counts, []any{numbers, map[string]any{"a": numbers}, 1.5, true})

	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range Functions() {
		if functions()[name] == nil || name == exposedFunc || name == URLFunc || name == AddressFunc { // those only read a map of prpod's
			continue
		}
		signature := reflect.TypeOf(functions()[name])
		for range 25 {
			var args []any
			call := name
			for _, wanted := range parameters(signature, random.IntN(4)) {
				fitting := slices.DeleteFunc(slices.Clone(all), func(arg any) bool { return !reflect.TypeOf(arg).AssignableTo(wanted) })
				call += fmt.Sprintf(" (index . %d)", len(args))
				args = append(args, fitting[random.IntN(len(fitting))])
			}
			if bytes := allocated(func() { _, _ = run("{{ "+call+" }}", args) }); bytes > allowed(24) {
				t.Errorf("%s of %.30v allocated %d MB", name, args, bytes>>20)
			}
		}
	}
}

// parameters lists the types of a function's arguments, with the given number of variadic ones.
func parameters(function reflect.Type, variadic int) []reflect.Type {
	types := slices.Collect(function.Ins())
	if !function.IsVariadic() {
		return types
	}
	last := len(types) - 1
	return append(types[:last:last], slices.Repeat([]reflect.Type{types[last].Elem()}, variadic)...)
}

func TestConcurrentRunsPayFromTheirOwnBudgets(t *testing.T) {
	tree, err := Parse(`{{ repeat . "a" | len }}`)
	if err != nil {
		t.Fatal(err)
	}
	shared := New(tree)
	var runs sync.WaitGroup
	for i := range 20 {
		runs.Go(func() {
			var budget Budget
			count := i * 10_000
			if got, err := shared.Execute(count, &budget); got != fmt.Sprint(count) || err != nil || budget.Work() < count || budget.Work() > count+5000 {
				t.Errorf("%d gives %q, %v for %d units", count, got, err, budget.Work())
			}
		})
	}
	runs.Wait()
}

func BenchmarkExecute(b *testing.B) {
	for name, text := range map[string]string{
		"a variable":     "web:{{ .number }}",
		"two functions":  `{{ .slug | trunc 20 | trimSuffix "-" }}`,
		"endless loop":   `{{ range 1000000000000 }}{{ end }}`,
		"endless calls":  `{{ range 1000000000000 }}{{ $x := trunc 1 "a" }}{{ end }}`,
		"endless search": `{{ $x := repeat 400 "a" }}{{ range 1000000000000 }}{{ $y := regexFindAll "a.*b|a" $x -1 }}{{ end }}`,
	} {
		b.Run(name, func(b *testing.B) {
			tree, _ := Parse(text)
			t, data := New(tree), sample()
			b.ReportAllocs()
			for b.Loop() {
				_, _ = t.Execute(data, new(Budget))
			}
		})
	}
}
