# The variables of README.md, with their defaults.
wanted_etcd: "{{ etcd_version | default('') | string | regex_replace('^v', '') }}"
wants_agent: "{{ upgrade_agent | default(true) | bool }}"
may_interrupt: "{{ allow_outage | default(false) | bool }}"
patience: "{{ wait_seconds | default(300) | int }}"

downloads: /opt/muster-upgrade
muster: "{{ downloads }}/muster-redacted"
