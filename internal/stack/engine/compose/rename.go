package compose

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
)

// This file replaces the host names that Kubernetes does not allow, where they stand as hosts. The
// same word is often the name of a database or of a user too.

// hostSetting matches the name of a variable whose whole value is a host, or a list of hosts.
var hostSetting = regexp.MustCompile(`(?i)(host|server|addr|address|endpoint|upstream|broker|url)s?(_?name|_?\d+)?$`)

// asHost has what may stand before and after a host, each as one group.
var asHost = []struct{ before, after string }{
	// redis://my_db/0, mysql://user@my_db:3306
	{`(//(?:[^\s/@]*@)?|:[^\s/@]*@)`, `([/?"'\s;,]|:\d+(?:[^\w@]|$)|:\$|$)`},
	// my_db:5432
	{`(^|[^\w./-])`, `(:\d)`},
	// psql -h my_db, host=my_db, tcp(my_db)
	{`((?:\s-h|(?i:host(?:name)?|server|data source))["']?\s*[=:\s]\s*["']?|tcp\()`, `([^\w.-]|$)`},
}

// renameHosts gives the hosts in a text their new names. before is the name of the variable whose value
// the text is, or the argument that comes before the text.
func (c *converter) renameHosts(before, text string) string {
	if before == "-h" || hostSetting.MatchString(before) {
		hosts := strings.Split(text, ",")
		for i, host := range hosts {
			if name, renamed := c.renamed[strings.TrimSpace(host)]; renamed {
				hosts[i] = name
			}
		}
		text = strings.Join(hosts, ",")
	}
	for _, host := range slices.Sorted(maps.Keys(c.renamed)) {
		for _, pattern := range hostPatterns(text, host) {
			text = pattern.ReplaceAllString(text, "${1}"+c.renamed[host]+"${2}")
		}
	}
	return text
}

// noteOldNames says where a name was left as it is, since that may be a host after all.
func (c *converter) noteOldNames(service types.ServiceConfig, where, text string) {
	for host, name := range c.renamed {
		if hasWord(text, host) {
			c.note("%s of the service %s still has %s: if that is a host, write %s", where, service.Name, host, name)
		}
	}
}

// hasHost reports whether a text has a name in a place where a host stands. variable is the name of the
// variable whose value the text is, or "".
func hasHost(variable, text, host string) bool {
	return hostSetting.MatchString(variable) && hasWord(text, host) ||
		slices.ContainsFunc(hostPatterns(text, host), func(pattern *regexp.Regexp) bool { return pattern.MatchString(text) })
}

// hostPatterns returns a pattern for each place where the name stands as a host, or none if the text lacks the name.
func hostPatterns(text, host string) (patterns []*regexp.Regexp) {
	if !strings.Contains(text, host) {
		return nil
	}
	for _, around := range asHost {
		patterns = append(patterns, regexp.MustCompile(around.before+regexp.QuoteMeta(host)+around.after))
	}
	return patterns
}

func hasWord(text, word string) bool {
	return strings.Contains(text, word) && regexp.MustCompile(`(^|[^\w.-])`+regexp.QuoteMeta(word)+`([^\w.-]|$)`).MatchString(text)
}
