global:
  scrape_interval: 30s
  # While a server is down, the API waits for it before it answers.
  scrape_timeout: 30s
  evaluation_interval: 30s

rule_files: [alerts.yml]

# A service's name resolves to all its containers, so each replica is a target. With other discovery, keep
# the jobs' names: the alerts go by them.
scrape_configs:
  - job_name: treemem-api
    dns_sd_configs: [{names: [api], type: A, port: 8420}]
  - job_name: treemem-dispatcher
    dns_sd_configs: [{names: [dispatcher], type: A, port: 9420}]
  - job_name: treemem-fold
    dns_sd_configs: [{names: [fold], type: A, port: 9420}]
  - job_name: treemem-search
    dns_sd_configs: [{names: [search], type: A, port: 9420}]
  - job_name: treemem-embed
    dns_sd_configs: [{names: [embed], type: A, port: 9420}]
  - job_name: treemem-extract
    dns_sd_configs: [{names: [extract], type: A, port: 9420}]
  - job_name: treemem-upkeep
    dns_sd_configs: [{names: [upkeep], type: A, port: 9420}]
