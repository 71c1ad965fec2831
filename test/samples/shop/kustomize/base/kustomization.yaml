resources: [web.yaml]
configMapGenerator:
- name: web
  literals: [GREETING=hello]
