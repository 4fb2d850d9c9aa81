# Written by `synapse-kernel export` from sales.ipynb.
$schema: https://azuremlschemas.azureedge.net/latest/sparkJob.schema.json
type: spark
display_name: sales
tags:
  synapse_kernel.default_sizes: spark.driver.cores=1 spark.driver.memory=2g spark.executor.cores=2 spark.executor.instances=2 spark.executor.memory=2g
  synapse_kernel.pool: local
  synapse_kernel.working_folder: ../..

code: ./src
entry:
  file: sales.py
py_files:
  - regions.py
  - notebook_helpers.py

inputs:
  min_amount: 3
  sales:
    type: uri_file
    path: ../sales.csv
    mode: direct
outputs:
  large:
    type: uri_folder
    path: ../out/large
    mode: direct
  count:
    type: uri_file
    path: ../out/count
    mode: direct

args: >-
  --min_amount=${{inputs.min_amount}}
  --sales ${{inputs.sales}}
  --large ${{outputs.large}}
  --count ${{outputs.count}}

conf:
  spark.driver.cores: 1
  spark.driver.memory: 2g
  spark.executor.cores: 2
  spark.executor.instances: 2
  spark.executor.memory: 2g

resources:
  instance_type: standard_e4s_v3
  runtime_version: "3.5"
