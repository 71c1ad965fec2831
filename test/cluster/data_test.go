//go:build cluster

package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/prpod/prpod/internal/preview"
	"github.com/prpod/prpod/test/fakegithub"
)

// databaseApps are two apps with PostgreSQL on a claim: as a sidecar, and in a StatefulSet. Their
// migration adds a column that is named by the PR's title.
func databaseApps() string {
	const apps = `- name: sidecar
  repository: acme/sidecar
  port: 8080
  pod:
    metadata: {labels: {db: "{{ .name }}"}}
    spec:
      volumes: [{name: data, persistentVolumeClaim: {claimName: "{{ .name }}"}}]
      containers: [WEB, POSTGRES]
  resources: [SERVICE, MIGRATION, {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: "{{ .name }}"}, spec: CLAIM}]
- name: stateful
  repository: acme/stateful
  pod: {spec: {containers: [WEB]}}
  resources:
  - SERVICE
  - MIGRATION
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: "{{ .name }}-db"}
    spec:
      selector: {matchLabels: {db: "{{ .name }}"}}
      template: {metadata: {labels: {db: "{{ .name }}"}}, spec: {automountServiceAccountToken: false, containers: [POSTGRES]}}
      volumeClaimTemplates: [{metadata: {name: data}, spec: CLAIM}]
`
	const start = `[ -f /data/pg/PG_VERSION ] || initdb -D /data/pg --no-locale -A trust; echo host all all all trust >/data/pg/pg_hba.conf; exec postgres -D /data/pg -h 0.0.0.0 -k ''`
	const migrate = `create table if not exists notes (note text); alter table notes add column if not exists {{ .title }} int`
	return strings.NewReplacer(
		"WEB", fmt.Sprintf(`{name: app, image: %q, %s, ports: [{containerPort: 8080}], env: [{name: VERSION, value: "{{ .title }}"}]}`, world.image, restricted),
		"POSTGRES", fmt.Sprintf(`{name: db, image: %q, %s, command: [sh, -c, %q], ports: [{containerPort: 5432}], volumeMounts: [{name: data, mountPath: /data}],`+
			` readinessProbe: {exec: {command: [pg_isready, -h, 127.0.0.1]}, periodSeconds: 2, timeoutSeconds: 10}}`, postgresImage(), restricted, start),
		"SERVICE", `{apiVersion: v1, kind: Service, metadata: {name: "{{ .name }}-db"}, spec: {selector: {db: "{{ .name }}"}, ports: [{port: 5432}]}}`,
		"MIGRATION", fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: "{{ .name }}-migrate", annotations: {helm.sh/hook: "pre-install,pre-upgrade"}},`+
			` spec: {backoffLimit: 0, template: {spec: {automountServiceAccountToken: false, restartPolicy: Never,`+
			` containers: [{name: migrate, image: %q, %s, command: [psql, -h, "{{ .name }}-db", -c, %q]}]}}}}`, postgresImage(), restricted, migrate),
		"CLAIM", `{accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Mi}}}`,
	).Replace(apps)
}

// database is the preview of one of [databaseApps].
type database struct {
	*testing.T
	app    string
	number int
	// notes are the rows that it should have.
	notes []string
}

func (d *database) name() string { return fmt.Sprintf("%s-pr-%d", d.app, d.number) }

func (d *database) deliver(change fakegithub.Change) {
	d.Helper()
	must(d, world.github.Deliver(d.Context(), bridge, change))
}

func (d *database) say(command string) {
	d.deliver(world.repositories[d.app].Say(d.number, "maintainer", command))
}

// awaitState waits for a state of a rollout that is later than a generation, and returns the record.
func (d *database) awaitState(state preview.State, after int) (record *preview.Record) {
	d.Helper()
	eventually(d, func() error {
		object, err := world.target.ConfigMaps("previews").Get(d.Context(), d.name(), metav1.GetOptions{})
		if err == nil {
			record, err = preview.DecodeRecord(object)
		}
		if err == nil && (record.State != state || record.Generation <= after) {
			err = fmt.Errorf("%s is %s at generation %d: %s", d.name(), record.State, record.Generation, record.Reason.String())
		}
		return err
	})
	return record
}

func (d *database) sql(statement string) string {
	d.Helper()
	pod := kubectl(d, "-n previews get pods -o name -l db="+d.name())
	if len(strings.Fields(pod)) != 1 {
		d.Fatalf("the database runs in %q", pod)
	}
	out, err := run(nil, "", "kubectl", "-n", "previews", "exec", pod, "-c", "db", "--", "psql", "-h", "127.0.0.1", "-Atqc", statement)
	must(d, err)
	return out
}

// wantNotes checks the rows, and adds one.
func (d *database) wantNotes(after string) {
	d.Helper()
	if got := strings.FieldsFunc(d.sql("select note from notes"), func(r rune) bool { return r == '\n' }); !slices.Equal(got, d.notes) {
		d.Fatalf("after %s the rows are %q, want %q", after, got, d.notes)
	}
	d.sql("insert into notes (note) values ('" + after + "')")
	d.notes = append(d.notes, after)
}

func TestClusterADatabaseKeepsItsRows(t *testing.T) {
	pushPostgres(t)
	install(t, "deploy")
	for _, app := range []string{"sidecar", "stateful"} {
		t.Run(app, func(t *testing.T) {
			t.Parallel()
			lifeOfADatabase(&database{T: t, app: app})
		})
	}
}

func lifeOfADatabase(d *database) {
	repository := world.repositories[d.app]
	repository.Permit("maintainer", "write")
	opened := repository.Open(titled("v0"))
	d.number = opened.Number
	generation := 0
	serves := func(version, after string) {
		d.Helper()
		generation = d.awaitState(preview.Ready, generation).Generation
		awaitAnswer(d, world.inside, router, host(d.app, d.number), version)
		d.sql("select " + version + " from notes") // the migration has run
		d.wantNotes(after)
	}
	d.deliver(opened)
	serves("v0", "the first start")

	for _, version := range []string{"v1", "v2"} {
		d.deliver(push(d.app, d.number, version))
		serves(version, "the push of "+version)
	}
	d.deliver(push(d.app, d.number, "select")) // no column can have this name
	d.awaitState(preview.Failed, generation)
	awaitComment(d.T, d.app, d.number, "a Job has failed: `Job "+d.name()+"-migrate")
	awaitAnswer(d, world.inside, router, host(d.app, d.number), "v2")
	d.wantNotes("a failed migration")
	d.deliver(push(d.app, d.number, "v3"))
	serves("v3", "the push of v3")

	d.say("/preview stop")
	awaitOutput(d, "-n previews get pods -o name -l db="+d.name(), empty)
	d.say("/preview start")
	serves("v3", "a stop and a start")

	kubectl(d, "-n previews patch configmap "+d.name()+` -p {"data":{"record.json":"oops"}}`)
	serves("v3", "a damaged record")

	d.say("/preview reset")
	d.notes = nil
	serves("v3", "a reset")

	d.deliver(repository.Close(d.number))
	awaitOutput(d, "-n previews get pods,services,jobs,statefulsets,persistentvolumeclaims -o name", func(out string) bool { return !strings.Contains(out, d.name()) })
}
