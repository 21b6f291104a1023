- name: Find the agent's process
  ansible.builtin.command: systemctl show -p MainPID --value muster-node
  register: agent_pid
  changed_when: false

# By what runs and not by what is on disk, so that a run which was interrupted is finished by the next.
- name: Find its program
  ansible.builtin.command: readlink /proc/{{ agent_pid.stdout }}/exe
  register: agent_program
  changed_when: false
  failed_when: false

- name: Require an agent that install.sh has installed
  ansible.builtin.assert:
    that: agent_program.stdout is search('/muster( [(]deleted[)])?$')
    fail_msg: muster-node does not run here, or not from Muster's executable. No node was changed.
    quiet: true

- name: Compare it with the download
  ansible.builtin.command: sha256sum /proc/{{ agent_pid.stdout }}/exe {{ downloads }}/bin/muster
  register: checksums
  changed_when: false

- name: Ask the doctor which node this is
  ansible.builtin.command: "{{ muster }} doctor --json"
  register: doctor
  changed_when: false
  failed_when: doctor.stdout is not match('{')

- name: Read the host name, which a node without --name has
  ansible.builtin.command: uname -n
  register: host_name
  changed_when: false

- name: Note the node
  ansible.builtin.set_fact:
    node_name: >-
      {{ (doctor.stdout | from_json).nodes | selectattr('dataDir') | map(attribute='name')
         | select | first | default(host_name.stdout) }}
    bin_dir: "{{ agent_program.stdout | dirname }}"

- name: Check the cluster's health
  ansible.builtin.import_tasks: wait-until-healthy.yml

- name: Note what is outdated
  ansible.builtin.set_fact:
    needs_agent: >-
      {{ wants_agent | bool and checksums.stdout_lines[0][:64] != checksums.stdout_lines[1][:64] }}
    needs_etcd: "{{ wanted_etcd != '' and node.version != wanted_etcd }}"

- name: Check the new etcd
  when: needs_etcd
  block:
    - name: Check that it can run this node's data
      ansible.builtin.command:
        argv: ["{{ muster }}", install, --check-etcd, "{{ wanted_etcd }}"]
      changed_when: false

    - name: Check that a cluster of 3.5 is fit for 3.6
      ansible.builtin.fail:
        msg: "{{ item.message }}. No node was changed."
      loop: "{{ (doctor.stdout | from_json).findings | selectattr('code', '==', 'unfit-for-upgrade') | list }}"
      loop_control:
        label: "{{ item.code }}"
      when: wanted_etcd is version('3.6', '>=')

    - name: Find the unit
      ansible.builtin.command: systemctl show -p FragmentPath --value muster-node
      register: unit_file
      changed_when: false

    - name: Check that it names its etcd as `muster install` does
      ansible.builtin.command: grep -q '^ExecStart=.* --etcd=' {{ unit_file.stdout | quote }}
      changed_when: false

- name: Plan the upgrade
  when: needs_agent or needs_etcd
  block:
    - name: Require a cluster that can spare a member
      ansible.builtin.assert:
        that: health.voters >= 3 or node.role == 'standby' or may_interrupt | bool
        fail_msg: >-
          A cluster of {{ health.voters }} is down while a member restarts, so no node was changed.
          To accept that, run this again with -e allow_outage=true.
        quiet: true

    - name: Queue the node by its role
      ansible.builtin.group_by:
        key: outdated_{{ node.role | replace('learner', 'follower') }}

    - name: Tell what is to be upgraded
      ansible.builtin.debug:
        msg: >-
          {{ node_name }}, a {{ node.role }} with etcd {{ node.version or 'of unknown version' }} and agent {{ node.agentVersion }}, gets
          {{ ((['etcd ' ~ wanted_etcd] if needs_etcd else []) + (["the service's agent"] if needs_agent else [])) | join(' and ') }}
