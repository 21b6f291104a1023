# Sets `health`, and `node` to this node's entry in it.
# `muster status --wait` will not do, as a cluster is degraded while its members differ in etcd's minor version.
- name: Wait for health
  vars:
    seen: "{{ status.stdout | from_json if status.stdout is match('{') else {'members': [], 'problems': []} }}"
    own: "{{ seen.members | selectattr('name', '==', node_name) | list }}"
    problems: "{{ seen.problems | rejectattr('code', '==', 'mixed-versions') | list }}"
    # A standby may be unable to join because it has yet to be upgraded.
    standbys: "{{ problems | selectattr('code', '==', 'standby-cannot-join') | map(attribute='member') | list }}"
    is_healthy: >-
      {{ own | length == 1 and seen.source == 'agents'
         and seen.members | rejectattr('state', '==', 'up') | list | length == 0
         and problems | length == standbys | length }}
    is_back: >-
      {{ restarted_at is not defined
         or (own | length == 1 and (own[0].lastSignAt or '') > restarted_at
             and own[0].drained is not defined and node_name not in standbys
             and (not needs_etcd or own[0].version == wanted_etcd)) }}
  block:
    - name: Wait until every node is up, with no problem but the upgrade itself
      ansible.builtin.command: "{{ muster }} status --json"
      register: status
      changed_when: false
      failed_when: not (is_healthy | bool and is_back | bool)
      no_log: true
      retries: "{{ patience | int // 3 }}"
      delay: 2
      until: status is not failed

    - name: Note the health
      ansible.builtin.set_fact:
        health: "{{ seen }}"
        node: "{{ own[0] }}"
  rescue:
    - name: Read the status
      ansible.builtin.command: "{{ muster }} status"
      register: trouble
      changed_when: false
      failed_when: false

    - name: Stop the upgrade
      ansible.builtin.fail:
        msg: >-
          {{ [(node_name ~ ' is not back as it should be' if restarted_at is defined
               else 'The cluster is not healthy, or has not exactly one node named ' ~ node_name)
              ~ '. No further node is touched.'] + trouble.stdout_lines + trouble.stderr_lines }}
