# Read by build.sh, which sets VERSION, ARCH and STAGE.
name: sluice
version: ${VERSION}
arch: ${ARCH}
section: net
priority: optional
maintainer: The sluice authors
license: MIT
description: |
  rate limiter that you can watch and steer
  One binary with fixed windows, exact rings, cooldowns, concurrency slots and
  token buckets, a live terminal view, an HTTP API and a headless mode for CI.
depends:
  - passwd
contents:
  - { src: "${STAGE}/sluice", dst: /usr/bin/sluice, expand: true }
  - { src: "${STAGE}/completions/sluice.bash", dst: /usr/share/bash-completion/completions/sluice, expand: true }
  - { src: "${STAGE}/completions/sluice.zsh", dst: /usr/share/zsh/vendor-completions/_sluice, expand: true }
  - { src: "${STAGE}/completions/sluice.fish", dst: /usr/share/fish/vendor_completions.d/sluice.fish, expand: true }
  - { src: packaging/sluice.service, dst: /usr/lib/systemd/system/sluice.service }
  - { src: packaging/sluice.socket, dst: /usr/lib/systemd/system/sluice.socket }
  - { src: packaging/prometheus-alerts.yml, dst: /usr/share/sluice/prometheus-alerts.yml }
  - { src: README.md, dst: /usr/share/doc/sluice/README.md }
  - { src: CHANGELOG.md, dst: /usr/share/doc/sluice/CHANGELOG.md }
  - { src: LICENSE, dst: /usr/share/doc/sluice/copyright }
  - { src: docs, dst: /usr/share/doc/sluice/docs, type: tree }
scripts:
  postinstall: packaging/postinst
  preremove: packaging/prerm
