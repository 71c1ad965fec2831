package preview

import (
	"strconv"
	"strings"

	"github.com/prpod/prpod/pkg/kube"
)

// ParseName splits a preview's name, such as "web-pr-12", into its app and PR number.
func ParseName(name string) (app string, number int, ok bool) {
	at := strings.LastIndex(name, "-pr-")
	if at < 1 {
		return "", 0, false
	}
	digits := name[at+len("-pr-"):]
	number, err := strconv.Atoi(digits)
	if err != nil || number < 1 || strconv.Itoa(number) != digits {
		return "", 0, false
	}
	return name[:at], number, true
}

// Selector is the label selector for one installation's records and their Pods.
func Selector(instance string) string {
	return kube.Selector(instance) + "," + kube.LabelPR + ",!" + kube.LabelResource
}
