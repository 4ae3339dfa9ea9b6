# Alert rules for the metrics of `memtally metrics`. Name this file under rule_files in prometheus.yml.
groups:
  - name: memtally
    rules:
      - alert: GpuFullWithinTheHour
        expr: memtally_until_full_seconds < 3600 and on (recording) memtally_process_running == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.program }} will fill GPU {{ $labels.gpu }} of {{ $labels.host }} in {{ $value | humanizeDuration }}."

      - alert: GpuMemoryKeepsGrowing
        expr: memtally_site_growth_bytes_per_second > 0 and on (recording) memtally_process_running == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.location }} keeps {{ $value | humanize1024 }}B more each second."

      - alert: GpuOutOfMemory
        expr: memtally_process_out_of_memory == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.host }} ended out of memory. memtally report says why."

      # A framework that empties its cache and tries again survives these, but is close to its limit.
      - alert: GpuRequestsRefused
        expr: increase(memtally_refusals_total[10m]) > 0 and on (recording) memtally_process_running == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.program }} on {{ $labels.host }} was refused GPU memory."

      - alert: GpuRecordingUnreliable
        expr: memtally_up == 0 or memtally_complete == 0
        for: 10m
        labels:
          severity: info
        annotations:
          summary: "The recordings of {{ $labels.instance }} are unreadable or incomplete, so other alerts may be missed."
