package preview

// Code names one kind of [Reason]. Codes are stored, so none may be renamed.
type Code string

// Why a preview does not run.
const (
	PRClosed       Code = "Closed"
	FromFork       Code = "FromFork"
	IsDraft        Code = "Draft"
	ExcludedAuthor Code = "ExcludedAuthor"
	OtherBase      Code = "OtherBaseBranch"
	OtherBranch    Code = "OtherHeadBranch"
	MissingLabel   Code = "MissingLabel"
	ExcludedLabel  Code = "ExcludedLabel"
	OtherPaths     Code = "OtherPaths"
	StopCommand    Code = "Stopped"
	StopAction     Code = "StoppedInConsole"
	NotApproved    Code = "NotApproved"
	NoFreeSlot     Code = "NoFreeSlot"
	TTLPassed      Code = "Expired"
	Removed        Code = "Removed"
	Uninstalled    Code = "Uninstalled"
)

// Why a preview that was visited does not answer yet.
const (
	IsWaking   Code = "Waking"
	SlotsInUse Code = "SlotsInUse"
)

// Why a commit cannot be started.
const (
	TemplateFails       Code = "TemplateFails"
	NotAPod             Code = "NotAPod"
	NotAnObject         Code = "NotAnObject"
	UnpinnedImage       Code = "UnpinnedImage"
	ImageNotPushed      Code = "ImageNotPushed"
	ImageNotRenewed     Code = "ImageNotRenewed"
	RegistryUnavailable Code = "RegistryUnavailable"
	NoOriginal          Code = "NoOriginal"
	OriginalUnreadable  Code = "OriginalUnreadable"
	OriginalNotRead     Code = "OriginalNotRead"
	CannotCopy          Code = "CannotCopy"
	MissingConfigMap    Code = "MissingConfigMap"
	MissingSecret       Code = "MissingSecret"
	CannotCheck         Code = "CannotCheck"
	PodRefused          Code = "PodRefused"
	ObjectRefused       Code = "ObjectRefused"
	AppGone             Code = "AppGone"
	NoAddress           Code = "NoAddress"
)

// Why a stack cannot be started, or has yet to go.
const (
	RenderFails     Code = "RenderFails"
	StackRefused    Code = "StackRefused"
	CannotRender    Code = "CannotRender"
	NoNamespace     Code = "NoNamespace"
	NamespaceTaken  Code = "NamespaceTaken"
	NoSecretToCopy  Code = "NoSecretToCopy"
	NamespaceEnding Code = "NamespaceEnding"
	NamespaceStuck  Code = "NamespaceStuck"
)

// What people are warned of about the images of a commit that has started.
const (
	StartedUnasked Code = "StartedUnasked"
	TagNotAwaited  Code = "TagNotAwaited"
	TagNotPulled   Code = "TagNotPulled"
	TagNotRenewed  Code = "TagNotRenewed"
	TagUnasked     Code = "TagUnasked"
	TagUnproven    Code = "TagUnproven"
)

// Why a Pod is not ready. It may be the preview's own, or a workload's.
const (
	WaitingForPod    Code = "WaitingForPod"
	WaitingForOldPod Code = "WaitingForOldPod"
	PortNotReady     Code = "PortNotReady"
	PodNotReady      Code = "PodNotReady"
	Unschedulable    Code = "Unschedulable"
	ImagePullFails   Code = "ImagePullFails"
	ContainerConfig  Code = "ContainerConfig"
	ContainerStart   Code = "ContainerStart"
	OutOfMemory      Code = "OutOfMemory"
	Crashing         Code = "Crashing"
	PodCompleted     Code = "PodCompleted"
	PodEvicted       Code = "PodEvicted"
	PodFailedWith    Code = "PodFailedWith"
	PodFailed        Code = "PodFailed"
	PodDeleted       Code = "PodDeleted"
)

// Why another of the preview's objects is not ready.
const (
	WaitingForObject   Code = "WaitingForObject"
	WaitingForJob      Code = "WaitingForJob"
	WaitingForDeletion Code = "WaitingForDeletion"
	ClaimNotBound      Code = "ClaimNotBound"
	JobRetrying        Code = "JobRetrying"
	JobFailed          Code = "JobFailed"
	ObjectFailed       Code = "ObjectFailed"
	ObjectNotReady     Code = "ObjectNotReady"
	ScaledDown         Code = "ScaledDown"
)

// Why a command was refused. Their wording is Markdown, and quotes no comment.
const (
	UnknownCommand    Code = "UnknownCommand"
	UnknownApp        Code = "UnknownApp"
	NotACommit        Code = "NotACommit"
	NotTheHead        Code = "NotTheHead"
	NoPermission      Code = "NoPermission"
	UnknownPermission Code = "UnknownPermission"
	EditedCommand     Code = "EditedCommand"
	CannotReset       Code = "CannotReset"
	ActionTooLate     Code = "ActionTooLate"
	NothingToActOn    Code = "NothingToActOn"
)

// Verbatim is the code of a sentence that no other code matches, such as one from a record of version 1.
const Verbatim Code = "Verbatim"

const mayBeOlder = "it may run the image of an earlier commit, since "

// wording has the gaps $value and $detail.
type wording struct{ public, private string }

func (c Code) wording() wording { return wordings[c] }

// A PR's comment is edited when its text changes, so new wording costs a write for each PR that shows it.
var wordings = map[Code]wording{
	PRClosed:       {public: "the PR is closed"},
	FromFork:       {public: "the PR comes from a fork"},
	IsDraft:        {public: "the PR is a draft, and filter.drafts is false"},
	ExcludedAuthor: {public: "the PR's author is in filter.excludeAuthors"},
	OtherBase:      {public: "the PR's base branch matches none of filter.baseBranches"},
	OtherBranch:    {public: "the PR's branch matches none of filter.headBranches"},
	MissingLabel:   {public: "the PR lacks the label $value of filter.labels"},
	ExcludedLabel:  {public: "the PR has the label $value of filter.excludeLabels"},
	OtherPaths:     {public: "the PR changes no file that matches filter.paths"},
	StopCommand:    {public: "it was stopped by /preview stop"},
	StopAction:     {public: "it was stopped in the console"},
	NotApproved:    {public: "the PR comes from a fork, and its commit has not been approved"},
	NoFreeSlot:     {public: "the app is at its maxPreviews of $value, and PRs get a place in turn"},
	TTLPassed:      {public: "its ttl has passed with no push"},
	Removed:        {public: "it was removed with prpod remove"},
	Uninstalled:    {public: "it has ended, since prpod was uninstalled"},

	IsWaking:   {public: "it is waking"},
	SlotsInUse: {public: "the app is at its maxPreviews, and all of those are in use"},

	TemplateFails:       {"the template fails for this PR", "$detail"},
	NotAPod:             {"the template does not give a Pod for this PR", "$detail"},
	NotAnObject:         {"the template does not give an object for this PR", "$detail"},
	UnpinnedImage:       {"its image is not tied to the approved commit", "$value: put the full {{ .head_sha }} in its tag"},
	ImageNotPushed:      {"its image has not been pushed yet", "$value"},
	ImageNotRenewed:     {"its tag still has the image of an earlier commit", "$value"},
	RegistryUnavailable: {"the registry cannot be asked for its image", "$value: $detail"},
	NoOriginal:          {"the Deployment to copy does not exist", "$value"},
	OriginalUnreadable:  {"the Deployment to copy cannot be read", "check prpod's rights to $value with `prpod rbac`"},
	OriginalNotRead:     {public: "the Deployment to copy has not been read"},
	CannotCopy:          {"the Deployment cannot be copied", "$value: $detail"},
	MissingConfigMap:    {"its namespace lacks a ConfigMap", "create $value in $detail, since prpod copies none"},
	MissingSecret:       {"its namespace lacks a Secret", "create $value in $detail, since prpod copies none"},
	CannotCheck:         {"what its Pod needs cannot be checked", "$detail"},
	PodRefused:          {"the cluster refused the Pod", "$detail"},
	ObjectRefused:       {"the cluster refused one of its resources", "$detail"},
	AppGone:             {public: "its Pod is gone, and its app is no longer in the configuration"},
	NoAddress:           {"its templates need the address of another app", "no PR of $value is linked, and that app has no fallback"},

	RenderFails:     {"its files cannot be rendered", "$detail"},
	StackRefused:    {"its files ask for what a preview cannot have", "$detail"},
	CannotRender:    {"its files cannot be fetched or rendered yet", "$detail"},
	NoNamespace:     {"its namespace cannot be set up yet", "$detail"},
	NamespaceTaken:  {"the name of its namespace is taken", "$value was not made for this preview: delete it, or rename the app"},
	NoSecretToCopy:  {"a Secret that it is to get does not exist", "create $value in $detail, or take it out of the stack's secrets"},
	NamespaceEnding: {public: "its namespace is being removed"},
	NamespaceStuck:  {"its namespace is stuck being removed", "$detail"},

	StartedUnasked: {"it was started without waiting for its image, since the registry cannot be asked", "$value: $detail"},
	TagNotAwaited:  {mayBeOlder + "every commit has the same tag", "$value: put {{ .head_sha }} in the tag, or comment /preview restart once CI has pushed it"},
	TagNotPulled:   {mayBeOlder + "every commit has the same tag, which is not pulled anew", "$value: put {{ .head_sha }} in the tag"},
	TagNotRenewed:  {mayBeOlder + "no new one has been pushed under its tag", "$value"},
	TagUnasked:     {mayBeOlder + "the registry cannot be asked for a new one", "$value: $detail"},
	TagUnproven:    {mayBeOlder + "its tag does not tell which commit it was built from", "$value"},

	WaitingForPod:    {public: "waiting for the Pod to turn ready"},
	WaitingForOldPod: {public: "waiting for the old Pod to stop"},
	PortNotReady:     {"the Pod does not turn ready", "check that the app listens on port $value and passes its readiness probe"},
	PodNotReady:      {public: "the Pod does not turn ready"},
	Unschedulable:    {public: "no node has room for the Pod, or none suits it"},
	ImagePullFails:   {"its image cannot be pulled", "$value"},
	ContainerConfig:  {"a container cannot be set up", "$value: $detail"},
	ContainerStart:   {"a container cannot be started", "$value"},
	OutOfMemory:      {"a container runs out of memory", "$value"},
	Crashing:         {"a container is crashing with exit code $value", "$detail"},
	PodCompleted:     {public: "the Pod ran to its end"},
	PodEvicted:       {public: "the Pod was evicted"},
	PodFailedWith:    {public: "the Pod failed ($value)"},
	PodFailed:        {public: "the Pod failed"},
	PodDeleted:       {public: "the Pod was deleted"},

	WaitingForObject:   {"waiting for one of its resources to turn ready", "$detail"},
	WaitingForJob:      {public: "waiting for a Job to finish"},
	WaitingForDeletion: {public: "waiting for an old resource to be deleted"},
	ClaimNotBound:      {public: "a volume claim has no volume yet, or no node suits its Pod"},
	JobRetrying:        {"a Job has failed, and is tried again", "$detail"},
	JobFailed:          {"a Job has failed", "$detail"},
	ObjectFailed:       {"one of its resources has failed", "$detail"},
	ObjectNotReady:     {"one of its resources does not turn ready", "$detail"},
	ScaledDown:         {"one of its resources has been scaled down", "it has $value replicas, and its template has $detail"},

	UnknownCommand: {public: "that is no command. Write `/preview stop`, `/preview start`, `/preview restart` or `/preview reset`, " +
		"with or without an app's name, or `/preview approve` with a commit."},
	UnknownApp:        {public: "after `/preview $value`, write nothing, or one of the apps: `$detail`."},
	NotACommit:        {public: "`/preview approve` takes the head commit, with all its 40 characters, and nothing else."},
	NotTheHead:        {public: "that commit is not the PR's head. It runs only if it becomes the head."},
	NoPermission:      {public: "commands are for people with write permission on this repository."},
	UnknownPermission: {public: "GitHub does not tell prpod's credential who has write permission, so no command can be carried out."},
	EditedCommand:     {public: "an edited comment is no command. Write a new one."},
	CannotReset:       {public: "prpod has no right to delete this preview's volume claims. An administrator can give it that by applying what `prpod rbac` prints."},
	ActionTooLate:     {public: "prpod did not get to it within 5 minutes, since GitHub or a part of prpod was away. Ask again."},
	NothingToActOn:    {public: "the PR has been closed, or its app has left the configuration."},

	Verbatim: {private: "$detail"},
}
