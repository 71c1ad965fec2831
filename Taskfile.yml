version: "3"

tasks:
  default:
    silent: true
    cmds: [task --list]

  build:
    desc: Build prpod, the kn plugin and the three functions into bin/
    cmds:
    - go build -o bin/ ./cmd/prpod ./cmd/kn-service-invoke ./functions/...

  demo:
    desc: Show prpod at work on this machine ("task demo -- --keep" leaves it running)
    cmds:
    - go run ./cmd/demo {{.CLI_ARGS}}

  lint:
    desc: Run go vet and golangci-lint on all code
    cmds:
    - go vet -tags cluster ./...
    - golangci-lint run

  test:
    desc: Run the tests, with a real API server and real NATS
    cmds:
    - go test {{.CLI_ARGS}} ./...

  test:sim:
    desc: Run 100,000 simulated histories
    cmds:
    - go test -count=1 -v -timeout 0 ./test/sim -histories 100000

  test:outage:
    desc: Take the API server away for a full minute, while pushes arrive and links are used
    cmds:
    - go test -count=1 -v ./test/e2e/web -run '^TestNoRequestFailsWhenTheAPIServerIsAway$' -outage 1m

  test:fuzz:
    desc: Fuzz the webhook, event and configuration readers, names, cookies and return addresses, for FUZZTIME each
    cmds:
    - for: [event/bridge:FuzzConvert, event:FuzzMessage, config:FuzzParse, config:FuzzNames, preview/repo:FuzzParse, login:FuzzCookies, login:FuzzReturnAddress]
      cmd: go test ./internal/{{.ITEM | splitList ":" | first}} -run '^$' -fuzz {{.ITEM | splitList ":" | last}} -fuzztime {{.FUZZTIME | default "30s"}}

  test:cluster:
    desc: Install prpod in the cluster of KUBECONFIG, test it there, and remove it
    cmds:
    - go test -count=1 -v -timeout 40m -parallel 3 -tags cluster -run '{{.RUN | default "^TestCluster"}}' ./test/cluster

  bench:
    desc: Measure prpod against its targets ("task bench -- -small" only shows that it runs)
    cmds:
    - go run ./test/bench {{.CLI_ARGS}}

  bench:cluster:
    desc: Measure the time to a first answer in the cluster of KUBECONFIG, from a webhook and from sleep
    cmds:
    - go test -v -timeout 40m -tags cluster -run '^$' -bench '{{.RUN | default "."}}' -benchtime 1x ./test/cluster

  deploy:
    desc: Install or upgrade prpod on Knative Serving
    silent: true
    env: &deploy
      CONFIG: "{{.CONFIG}}"
      COMPONENTS: "{{.COMPONENTS}}"
      OVERLAY: "{{.OVERLAY}}"
      STORAGE_CLASS: "{{.STORAGE_CLASS}}"
      TIMEOUT: "{{.TIMEOUT}}"
      KO_DOCKER_REPO: "{{.KO_DOCKER_REPO}}"
    cmds: [scripts/deploy knative]

  deploy:standalone:
    desc: Install or upgrade prpod as one Deployment, without Knative
    silent: true
    env: *deploy
    cmds: [scripts/deploy standalone]

  undeploy:
    desc: Remove prpod and all its previews from the cluster
    silent: true
    cmds: [scripts/undeploy]

  release:
    desc: Build archives, one-file manifests and checksums into dist/
    env:
      VERSION: "{{.VERSION}}"
      KO_DOCKER_REPO: "{{.KO_DOCKER_REPO}}"
    cmds: [scripts/release]
