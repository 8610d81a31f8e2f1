description: nginx under wrk. Sixteen connections fetch a 48 kB JSON document for one second.

system:
  service:
    files:
      nginx.conf: |
        include scratch-main.conf;
        worker_processes {worker_processes};
        events {
          multi_accept {multi_accept};
        }
        http {
          gzip {gzip};
          gzip_types application/json;
          gzip_comp_level {gzip_comp_level};
          gzip_static {gzip_static};
          sendfile {sendfile};
          tcp_nopush {tcp_nopush};
          keepalive_requests {keepalive_requests};
          output_buffers 2 {output_buffer_kb}k;
          include scratch-http.conf;
        }
    setup: "{python} -I -S pages.py create {service_dir} {port}"
    start: nginx -p {service_dir}/ -c {service_dir}/nginx.conf -e stderr
    ready: "{python} -I -S pages.py status {service_dir} {port}"
    stats: "{python} -I -S pages.py status {service_dir} {port}"
    counters:  # for each request: the load lasts a fixed time, so a total would only follow the throughput
      connections: '^ (\d+) \d+ (?P<per>\d+)'
      worker_time: '^worker_time (\d+) per (?P<per>\d+)'  # on a core
  command: wrk --threads 1 --connections 16 --duration 1 --timeout 30 --script report.lua http://127.0.0.1:{port}/orders.json
  check: "{python} -I -S pages.py check {service_dir} {port}"
  timeout: 60s

# Each of these restarts the server: that takes milliseconds, and a reload would leave old workers in the next trial.
options:
  worker_processes: {values: [1, 2, 4], default: 1}
  multi_accept: {values: [off, on], default: off}
  gzip: {values: [off, on], default: off}
  gzip_comp_level: {values: [1, 5, 9], default: 1, when: gzip == on}
  gzip_static: {values: [off, on], default: off}  # send a copy that was compressed beforehand
  sendfile: {values: [off, on], default: off}
  tcp_nopush: {values: [off, on], default: off, when: sendfile == on}
  keepalive_requests: {values: [10, 100, 1000], default: 1000}
  output_buffer_kb: {values: [4, 32], default: 32}

reports: [throughput, latency, latency_p99, response_size]
events: [response_size, connections, worker_time, peak_memory]

objectives:
  throughput: maximize

units:
  latency: ms
  latency_p99: ms
  worker_time: us
  response_size: B

configurations:
  stock: {}

own_command:
  system:
    env: {NGINX_URL: "http://127.0.0.1:{port}", NGINX_ROOT: "{service_dir}/www"}
    metrics:  # wrk's, whose percentiles need --latency
      throughput: '^Requests/sec: +([\d.]+)'
      latency: '^ +Latency +([\d.]+)'
      latency_p50: '^ +50% +([\d.]+)'
      latency_p99: '^ +99% +([\d.]+)'
    timeout:
  events: [connections, worker_time, peak_memory]
  objectives: {wall_time: minimize, throughput: maximize, latency: minimize, latency_p50: minimize,
    latency_p99: minimize}
  units: {latency_p50: ms}
