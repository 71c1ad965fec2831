package stack

import "github.com/prpod/prpod/internal/preview"

const (
	// ApplyAccount is the name that prpod takes on to write a stack's objects. No account has it,
	// so no Pod can have its token.
	ApplyAccount = preview.ReservedPrefix + "apply"
	// GuardBinding starts the name of a binding to [GuardRole].
	GuardBinding = preview.ReservedPrefix + "guard."
	// LogsBinding starts the name of a binding to [LogsRole].
	LogsBinding = preview.ReservedPrefix + "logs."
)

// ApplyUser is the user name of [ApplyAccount] in one namespace.
func ApplyUser(namespace string) string {
	return "system:serviceaccount:" + namespace + ":" + ApplyAccount
}

// ApplyRole names the ClusterRole that [ApplyAccount] has in its namespace.
func ApplyRole(instance string) string { return ClusterName("apply", instance) }

// GuardRole names the ClusterRole that prpod's own accounts have in a stack's namespace.
func GuardRole(instance string) string { return ClusterName("guard", instance) }

// LogsRole names the ClusterRole that the console has in a stack's namespace.
func LogsRole(instance string) string { return ClusterName("logs", instance) }

// ClusterName names one of the cluster-wide objects that an instance's stacks need.
func ClusterName(purpose, instance string) string {
	if instance == preview.DefaultInstance {
		return "prpod-stack-" + purpose
	}
	return "prpod-stack-" + purpose + "." + instance
}
