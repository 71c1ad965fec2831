package cli

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/prpod/prpod/internal/config/env"
)

func page(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("../../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestEveryCommandAndFlagIsDocumented(t *testing.T) {
	text := page(t, "commands.md")
	var check func(*cobra.Command)
	check = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			row := ""
			for line := range strings.Lines(text) {
				if cells := strings.Split(line, "|"); row == "" && len(cells) > 3 && strings.Contains(cells[1], "`"+cmd.CommandPath()) {
					row = cells[3]
				}
			}
			flags := 0
			cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
				flags++
				if !strings.Contains(row, "`--"+flag.Name+"`") {
					t.Errorf("%s --%s is not documented", cmd.CommandPath(), flag.Name)
				}
			})
			if row == "" || strings.Count(row, "`--") != flags {
				t.Errorf("the row of %s has the flags %q", cmd.CommandPath(), row)
			}
			check(cmd)
		}
	}
	check(New())
}

func TestEveryVariableIsDocumented(t *testing.T) {
	text := page(t, "configuration.md")
	for field := range reflect.TypeFor[env.Settings]().Fields() {
		want := "`" + field.Tag.Get("envconfig") + "`"
		if field.Type == reflect.TypeFor[env.Secret]() {
			want += " †"
		}
		if !strings.Contains(text, want) {
			t.Errorf("%s is not documented", want)
		}
	}
}
