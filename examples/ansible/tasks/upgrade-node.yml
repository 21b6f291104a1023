- name: Check the cluster's health
  ansible.builtin.import_tasks: wait-until-healthy.yml

# A standby too, as it may have become a member meanwhile.
- name: Drain the node
  ansible.builtin.command:
    argv: ["{{ muster }}", drain, "--name={{ node_name }}", "--wait={{ patience }}s"]
  when: health.voters >= 3

# etcd itself is last, so that a node with the new etcd has its tools.
- name: Install the programs
  ansible.builtin.copy:
    remote_src: true
    src: "{{ downloads }}/bin/{{ item }}"
    dest: "{{ bin_dir }}/{{ item }}"
    mode: "0755"
  loop: "{{ (['muster'] if needs_agent else []) + (etcd_programs if needs_etcd else []) }}"
  vars:
    etcd_programs: "{{ ['etcdctl', 'etcd'] if wanted_etcd is match('3[.]4[.]') else ['etcdctl', 'etcdutl', 'etcd'] }}"

# A package's etcd stays where it is. The unit's other flags stay as they are.
- name: Have the unit run that etcd
  ansible.builtin.replace:
    path: "{{ unit_file.stdout }}"
    regexp: '^(ExecStart=.*? --etcd=)\S+'
    replace: '\g<1>{{ bin_dir }}/etcd'
  # An older unit holds the token's URL.
  diff: false
  when: needs_etcd

- name: Find the agent's process
  ansible.builtin.command: systemctl show -p MainPID --value muster-node
  register: old_pid
  changed_when: false

# A plain restart would wait for ever for an etcd that does not come up.
# Before systemd 244 it would also send SIGTERM, on which a node with --leave-on-stop leaves.
- name: Restart the unit
  ansible.builtin.shell: |
    systemctl daemon-reload || exit
    systemctl kill --kill-who=main --signal=SIGINT muster-node
    systemctl --no-block restart muster-node

- name: Wait for the new agent
  ansible.builtin.command: systemctl show -p MainPID --value muster-node
  register: new_pid
  changed_when: false
  retries: "{{ patience | int // 2 }}"
  delay: 2
  until: new_pid.stdout not in ['0', old_pid.stdout]

# Earlier heartbeats are the old agent's, and prove nothing.
- name: Read the service's time
  ansible.builtin.command: "{{ muster }} status --json"
  register: first_status
  changed_when: false
  failed_when: first_status.stdout is not match('{')
  retries: "{{ patience | int // 3 }}"
  delay: 2
  until: first_status is not failed

- name: Wait until the node is back
  ansible.builtin.import_tasks: wait-until-healthy.yml
  vars:
    restarted_at: "{{ (first_status.stdout | from_json).judgedAt }}"
