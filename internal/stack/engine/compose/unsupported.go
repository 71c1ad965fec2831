package compose

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
)

const (
	// carriedOver lists the keys of a service that have their effect in a preview.
	carriedOver = `build cap_add cap_drop command configs container_name cpus depends_on deploy dockerfile entrypoint env_file environment expose
		extends extra_hosts healthcheck hostname image links mem_limit mem_reservation networks ports privileged profiles read_only restart
		scale secrets shm_size stdin_open stop_grace_period tmpfs tty user volumes working_dir`
	// ofNoEffect lists those that speak only to Docker's own tools, and change nothing for the app.
	ofNoEffect = `annotations attach develop label_file labels logging pull_policy`
)

// noteUnsupported names each key of a service that is in neither list, so also one that Compose gains later.
func (c *converter) noteUnsupported(service types.ServiceConfig) {
	service.SecurityOpt = slices.DeleteFunc(slices.Clone(service.SecurityOpt), isNoNewPrivileges)
	var keys map[string]json.RawMessage
	data, _ := json.Marshal(service) // compose-go has just decoded it
	_ = json.Unmarshal(data, &keys)
	known := strings.Fields(carriedOver + " " + ofNoEffect)
	unsupported := slices.DeleteFunc(slices.Sorted(maps.Keys(keys)), func(key string) bool { return slices.Contains(known, key) })

	unsupported = append(unsupported, unsupportedIn(cmp.Or(service.Deploy, &types.DeployConfig{}))...)
	for _, network := range slices.Sorted(maps.Keys(service.Networks)) {
		if settings := service.Networks[network]; settings != nil && settings.Ipv4Address+settings.Ipv6Address != "" {
			unsupported = append(unsupported, "a fixed address")
		}
		if bool(c.project.Networks[network].External) {
			unsupported = append(unsupported, "the external network "+network)
		}
	}
	if len(unsupported) > 0 {
		c.note("the service %s runs without %s, which a preview cannot have", service.Name, strings.Join(unsupported, ", "))
	}
}

func unsupportedIn(deploy *types.DeployConfig) (keys []string) {
	if deploy.Mode != "" && deploy.Mode != "replicated" {
		keys = append(keys, "deploy.mode")
	}
	if len(deploy.Placement.Constraints)+len(deploy.Placement.Preferences) > 0 {
		keys = append(keys, "deploy.placement")
	}
	if limits := deploy.Resources.Limits; limits != nil && limits.Pids != 0 {
		keys = append(keys, "deploy.resources.limits.pids")
	}
	if reserved := deploy.Resources.Reservations; reserved != nil && len(reserved.Devices) > 0 {
		keys = append(keys, "deploy.resources.reservations.devices")
	}
	return keys
}
