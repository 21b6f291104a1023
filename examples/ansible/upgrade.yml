# Upgrades a cluster's agents, and its etcd if etcd_version is given. See README.md.
# With one node to a batch, the first failure ends the whole run.

- name: Download and check, without touching what runs
  hosts: etcd
  serial: 1
  any_errors_fatal: true
  become: true
  gather_facts: false
  check_mode: false
  vars_files: [vars.yml]
  tasks:
    - ansible.builtin.import_tasks: tasks/download.yml
    - ansible.builtin.import_tasks: tasks/plan.yml

# A standby shows at no cost that the programs run, and can join on either version. The leader then moves only once.
- name: Upgrade the standbys, then the followers, then the leader
  hosts: outdated_standby:outdated_follower:outdated_leader
  serial: 1
  any_errors_fatal: true
  become: true
  gather_facts: false
  vars_files: [vars.yml]
  tasks:
    - ansible.builtin.import_tasks: tasks/upgrade-node.yml
      when: not ansible_check_mode

- name: Show the result
  hosts: etcd
  run_once: true
  become: true
  gather_facts: false
  check_mode: false
  vars_files: [vars.yml]
  tasks:
    - name: Read the status
      ansible.builtin.command: "{{ muster }} status"
      register: result
      changed_when: false
      failed_when: false

    - name: Print it
      ansible.builtin.debug:
        msg: "{{ result.stdout_lines + result.stderr_lines }}"
