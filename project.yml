title: spacy-pcd
description: |
  Trains `pcd_entity` and `pcd_type` on several domains, for one target domain.
  Change a variable for one run with: python -m spacy project run all . --vars.shots 20

vars:
  data: assets/sample.jsonl
  schema: assets/schema.yml
  target: island_ferry
  shots: 50
  dev_lines: 50
  config: configs/small.cfg
  vectors: "null"
  gpu_id: -1
  name: pcd_sample
  version: 0.1.0
  # The snips workflow
  snips_target: GetWeather
  snips_shots: 50
  snips_system: PCD-Iw
  snips_vectors: en_core_web_lg
  # The general workflow. Corpora that are already in this folder are not downloaded.
  corpora: corpus/public

directories: [corpus, training, metrics, packages]

workflows:
  all: [corpus, train, evaluate, package]
  snips: [download-snips, run-snips]
  general: [convert-corpora, train-general, export-general]

commands:
  - name: corpus
    help: Split the data into training lines, and the target's development and test lines
    script:
      - >-
        python -m scripts.corpus "${vars.data}" corpus
        "${vars.target}" ${vars.shots} ${vars.dev_lines}
    deps: ["${vars.data}", scripts/corpus.py]
    outputs: [corpus/train.jsonl, corpus/dev.jsonl, corpus/test.jsonl]

  - name: train
    help: Train both components, and keep the best checkpoint in training/model-best
    script:
      - >-
        python -m spacy train "${vars.config}" --output training --gpu-id ${vars.gpu_id}
        --paths.train corpus/train.jsonl --paths.dev corpus/dev.jsonl
        --paths.schema "${vars.schema}" --paths.vectors "${vars.vectors}"
        --vars.target "${vars.target}"
    # Its result also depends on all of the package's code, which `deps` cannot list as a folder.
    no_skip: true
    deps: [corpus/train.jsonl, corpus/dev.jsonl, "${vars.config}"]
    outputs: [training/model-best]

  - name: evaluate
    help: Score the best checkpoint on the target's test lines
    script:
      - >-
        python -m spacy_pcd evaluate corpus/test.jsonl --model training/model-best
        --output metrics/test.json --force
    no_skip: true
    deps: [corpus/test.jsonl, training/model-best]
    outputs: [metrics/test.json]

  - name: package
    help: Make the best checkpoint a package that pip installs
    script:
      - >-
        python -m spacy package training/model-best packages
        --name "${vars.name}" --version "${vars.version}" --force
    no_skip: true
    deps: [training/model-best]

  - name: download-snips
    help: Download SNIPS and check it. PCD_DATA_MIRROR names a folder to use instead
    script: [python -m scripts.download snips_coach]
    no_skip: true

  - name: run-snips
    help: Run the paper's protocol for one target, and record it in benchmarks/results.jsonl
    script:
      - >-
        python -m benchmarks.snips "${vars.snips_target}" ${vars.snips_shots}
        --system ${vars.snips_system} --vectors "${vars.snips_vectors}"
    no_skip: true

  - name: convert-corpora
    help: Download and convert the public corpora that the general model trains on
    script: ['python -m scripts.general.convert "${vars.corpora}"']
    no_skip: true

  - name: train-general
    help: Train the general model, or go on from its checkpoint
    script: ['python -m scripts.general.train "${vars.corpora}" training/general.pt']
    no_skip: true
    outputs: [training/general.pt]

  - name: export-general
    help: Write the weights that the package ships
    script: [python -m scripts.general.export training/general.pt]
    no_skip: true
    deps: [training/general.pt]
