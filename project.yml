title: "Relation extraction with spacy-rbert"
description: >-
  `spacy project run train` converts a corpus, trains a pipeline on it, evaluates it and makes an
  int8 copy. To set variables, give the folder first:
  `spacy project run train . --vars.seed 1`.

vars:
  # A folder in `data` with files named train.*, dev.* and test.*, in any format that `convert`
  # reads. A missing dev or test set is a seeded tenth of the training file.
  corpus: "starter"
  data: "assets"
  # A file in configs/.
  config: "small"
  seed: 0
  gpu_id: -1
  # For `cross-validate`: into how many parts the annotations are divided.
  folds: 5
  # For `distill` and `adapt`: files or folders of unlabelled text, with spaces between them.
  texts: ""
  # For `distill`: how many copies of each training text to add, with words changed.
  variants: 0
  # What `package` packs (model-best or model-int8), and its name after the language code.
  model: "model-best"
  package_name: "relations"
  package_version: "0.1.0"
  # For a corpus: other file names, its schema, its teachers, and changes to a config.
  corpora:
    starter:
      schema:
        ACQUIRED: {head: "ORG", tail: "ORG"}
        BASED_IN: {head: "ORG", tail: "GPE"}
        FOUNDED: {head: "PERSON", tail: "ORG"}
        WORKS_FOR: {head: "PERSON", tail: "ORG"}
      configs:
        small:
          training: {max_epochs: 3}
          components: {ner: {threshold: 0.4}, relation_rbert: {no_relation_weight: 1.5}}
    semeval2010: {train: "TRAIN_FILE.TXT", test: "TEST_FILE_FULL.TXT"}
    conll04:
      train: "conll04_train.json"
      dev: "conll04_dev.json"
      test: "conll04_test.json"
      schema:
        Kill: {head: "Peop", tail: "Peop"}
        Live_In: {head: "Peop", tail: "Loc"}
        Located_In: {head: "Loc", tail: "Loc"}
        OrgBased_In: {head: "Org", tail: "Loc"}
        Work_For: {head: "Peop", tail: "Org"}
    scierc:
      symmetric: ["COMPARE", "CONJUNCTION"]
    bc5cdr:
      train: "CDR_TrainingSet.PubTator.txt.gz"
      dev: "CDR_DevelopmentSet.PubTator.txt.gz"
      test: "CDR_TestSet.PubTator.txt.gz"
      schema:
        CID: {head: "Chemical", tail: "Disease"}
    biored:
      train: "Train.PubTator"
      dev: "Dev.PubTator"
      test: "Test.PubTator"
      symmetric:
        - "Association"
        - "Bind"
        - "Comparison"
        - "Conversion"
        - "Cotreatment"
        - "Drug_Interaction"
        - "Negative_Correlation"
        - "Positive_Correlation"
    # Its 500 dev documents are the training set, so the scores do not compare with published ones.
    redocred: {train: "dev_revised.json", test: "test_revised.json", label_names: "rel_info.json"}
    general:
      train: ["train_revised.json", "dev_revised.json"]
      test: "test_revised.json"
      label_names: "rel_info.json"
      documents: false
      configs:
        small: {training: {max_epochs: 5}}
        base: {training: {max_epochs: 5}}

# Third-party copies of the benchmarks, fetched by `spacy project assets --extra`.
assets:
  - dest: "assets/semeval2010/TRAIN_FILE.TXT"
    description: "SemEval-2010 Task 8 (Hendrickx et al. 2010), CC BY 3.0"
    url: "https://raw.githubusercontent.com/sahitya0000/Relation-Classification/8eebbf2727013aaaa5ecd18b1f4732bd848e1e1c/corpus/SemEval2010_task8_training/TRAIN_FILE.TXT"
    checksum: "00313246d2c0987371ec18478a69ebdc"
    extra: true
  - dest: "assets/semeval2010/TEST_FILE_FULL.TXT"
    description: "SemEval-2010 Task 8 (Hendrickx et al. 2010), CC BY 3.0"
    url: "https://raw.githubusercontent.com/sahitya0000/Relation-Classification/8eebbf2727013aaaa5ecd18b1f4732bd848e1e1c/corpus/SemEval2010_task8_testing_keys/TEST_FILE_FULL.TXT"
    checksum: "992ced37aa4d4da04eba94ad29639b18"
    extra: true
  - dest: "assets/conll04/conll04_train.json"
    description: "CoNLL04 (Roth and Yih 2004), JSON by Eberts and Ulges"
    url: "https://raw.githubusercontent.com/tungnkhust/Information-Extraction/bf48e4e8dd71d08beaa04f1b523c3e5673c32440/data/conll04/conll04_train.json"
    checksum: "131743b131daa6d558c4b6005adcd1ba"
    extra: true
  - dest: "assets/conll04/conll04_dev.json"
    description: "CoNLL04 (Roth and Yih 2004), JSON by Eberts and Ulges"
    url: "https://raw.githubusercontent.com/tungnkhust/Information-Extraction/bf48e4e8dd71d08beaa04f1b523c3e5673c32440/data/conll04/conll04_dev.json"
    checksum: "56272cbdf45a49eb54e237c0641ba84f"
    extra: true
  - dest: "assets/conll04/conll04_test.json"
    description: "CoNLL04 (Roth and Yih 2004), JSON by Eberts and Ulges"
    url: "https://raw.githubusercontent.com/tungnkhust/Information-Extraction/bf48e4e8dd71d08beaa04f1b523c3e5673c32440/data/conll04/conll04_test.json"
    checksum: "58097b1d8fe37c48b5f857e5fe128775"
    extra: true
  - dest: "assets/scierc/train.json"
    description: "SciERC (Luan et al. 2018)"
    url: "https://raw.githubusercontent.com/JerryHao2001/thesis-tanl/79612fe4a2cfbd5a53b928c5224b7742a7a1515d/data/scierc/train.json"
    checksum: "67471a3d848ad85a60c6492de7baae77"
    extra: true
  - dest: "assets/scierc/dev.json"
    description: "SciERC (Luan et al. 2018)"
    url: "https://raw.githubusercontent.com/JerryHao2001/thesis-tanl/79612fe4a2cfbd5a53b928c5224b7742a7a1515d/data/scierc/dev.json"
    checksum: "b34d508baf189b3c113ad4f229698c1d"
    extra: true
  - dest: "assets/scierc/test.json"
    description: "SciERC (Luan et al. 2018)"
    url: "https://raw.githubusercontent.com/JerryHao2001/thesis-tanl/79612fe4a2cfbd5a53b928c5224b7742a7a1515d/data/scierc/test.json"
    checksum: "53b1604a876be450d17f8708c98e915a"
    extra: true
  - dest: "assets/bc5cdr/CDR_TrainingSet.PubTator.txt.gz"
    description: "BioCreative V CDR (Li et al. 2016), public domain"
    url: "https://raw.githubusercontent.com/patverga/bran/32378da8ac339393d9faa2ff2d50ccb3b379e9a2/data/cdr/CDR_TrainingSet.PubTator.txt.gz"
    checksum: "b9505452e350172e663d32b6f4a52d96"
    extra: true
  - dest: "assets/bc5cdr/CDR_DevelopmentSet.PubTator.txt.gz"
    description: "BioCreative V CDR (Li et al. 2016), public domain"
    url: "https://raw.githubusercontent.com/patverga/bran/32378da8ac339393d9faa2ff2d50ccb3b379e9a2/data/cdr/CDR_DevelopmentSet.PubTator.txt.gz"
    checksum: "e26ac94e22d5aa679061d29a0887c41f"
    extra: true
  - dest: "assets/bc5cdr/CDR_TestSet.PubTator.txt.gz"
    description: "BioCreative V CDR (Li et al. 2016), public domain"
    url: "https://raw.githubusercontent.com/patverga/bran/32378da8ac339393d9faa2ff2d50ccb3b379e9a2/data/cdr/CDR_TestSet.PubTator.txt.gz"
    checksum: "cd70f4039634d8eb75a38f2d7dd0d538"
    extra: true
  - dest: "assets/biored/Train.PubTator"
    description: "BioRED (Luo et al. 2022), public domain"
    url: "https://raw.githubusercontent.com/yookontian/RE_on_BioRED/2b9a518e9ce72003beb3a2e755169d425ecdeaf5/data/BioRED/Train.PubTator"
    checksum: "1123100d896aa264027f0079439303b6"
    extra: true
  - dest: "assets/biored/Dev.PubTator"
    description: "BioRED (Luo et al. 2022), public domain"
    url: "https://raw.githubusercontent.com/yookontian/RE_on_BioRED/2b9a518e9ce72003beb3a2e755169d425ecdeaf5/data/BioRED/Dev.PubTator"
    checksum: "f0b0a5f65cd54f714660b7e4aa429290"
    extra: true
  - dest: "assets/biored/Test.PubTator"
    description: "BioRED (Luo et al. 2022), public domain"
    url: "https://raw.githubusercontent.com/yookontian/RE_on_BioRED/2b9a518e9ce72003beb3a2e755169d425ecdeaf5/data/BioRED/Test.PubTator"
    checksum: "ef28049679133166eb3a2ef83a68a58b"
    extra: true
  - dest: "assets/redocred/dev_revised.json"
    description: "Re-DocRED (Tan et al. 2022; Yao et al. 2019)"
    url: "https://raw.githubusercontent.com/tonytan48/Re-DocRED/ccfb54f5ddf5836027c87badda10f6dfc56efaac/data/dev_revised.json"
    checksum: "99f5fda2cd7c32fcd974a623fe3b9bcb"
    extra: true
  - dest: "assets/redocred/test_revised.json"
    description: "Re-DocRED (Tan et al. 2022; Yao et al. 2019)"
    url: "https://raw.githubusercontent.com/tonytan48/Re-DocRED/ccfb54f5ddf5836027c87badda10f6dfc56efaac/data/test_revised.json"
    checksum: "0e4f0c35e8c62aed53a4c3a897fe7b48"
    extra: true
  - dest: "assets/redocred/train_revised.json"
    description: "Re-DocRED (Tan et al. 2022; Yao et al. 2019)"
    url: "https://raw.githubusercontent.com/tonytan48/Re-DocRED/ccfb54f5ddf5836027c87badda10f6dfc56efaac/data/train_revised.json"
    extra: true
  - dest: "assets/redocred/rel_info.json"
    description: "The names of DocRED's labels (Yao et al. 2019)"
    url: "https://raw.githubusercontent.com/guojiapub/PEMSCL/07f0aaa66fe1d89e7984bd43c822359dd7f551a2/meta/rel_info.json"
    extra: true

directories: ["packages"]

workflows:
  train: ["prepare", "fit", "evaluate", "optimize"]
  cross-validate: ["fit-folds"]
  pretrain: ["prepare-general", "fit-general"]
  distill: ["prepare", "fit", "teach"]
  adapt: ["prepare", "adapt-encoder", "fit-adapted"]
  paper: ["prepare-paper", "fit-paper"]
  ablations: ["prepare-paper", "fit-no-sep", "fit-no-ent", "fit-no-sep-no-ent"]

commands:
  - name: "prepare"
    help: "Convert or label the corpus, and fit the config's pipeline and training length to it"
    script:
      - >-
        python -m spacy_rbert prepare "${vars.data}/${vars.corpus}" "configs/${vars.config}.cfg"
        "corpus/${vars.corpus}" "training/${vars.corpus}/${vars.config}/config.cfg"
        --gpu-id ${vars.gpu_id}

  - name: "fit"
    help: "Train the pipeline"
    script:
      - >-
        python -m spacy_rbert fit "training/${vars.corpus}/${vars.config}/config.cfg"
        "training/${vars.corpus}/${vars.config}"
        --system.seed ${vars.seed} --gpu-id ${vars.gpu_id}
    deps:
      - "training/${vars.corpus}/${vars.config}/config.cfg"
      - "corpus/${vars.corpus}/train.spacy"
      - "corpus/${vars.corpus}/dev.spacy"
    outputs:
      - "training/${vars.corpus}/${vars.config}/model-best"

  - name: "evaluate"
    help: "Score the trained pipeline on the test set"
    script:
      - >-
        python -m spacy_rbert evaluate "training/${vars.corpus}/${vars.config}/model-best"
        "corpus/${vars.corpus}/test.spacy" --gpu-id ${vars.gpu_id}
        --output "training/${vars.corpus}/${vars.config}/metrics.json"
        --html "training/${vars.corpus}/${vars.config}/report.html"

  - name: "optimize"
    help: "Write an int8 copy for CPUs, if it scores as well on the dev set"
    script:
      - >-
        python -m spacy_rbert optimize "training/${vars.corpus}/${vars.config}/model-best"
        "training/${vars.corpus}/${vars.config}/model-int8" --overwrite --optional
        --dev "corpus/${vars.corpus}/dev.spacy"

  - name: "inspect"
    help: "Show what is in the prepared corpus, and what would hurt training"
    script:
      - >-
        python -m spacy_rbert inspect "corpus/${vars.corpus}"
        --config "training/${vars.corpus}/${vars.config}/config.cfg"

  - name: "package"
    help: "Build an installable wheel of the trained pipeline in packages/"
    script:
      - >-
        python -m spacy_rbert package "training/${vars.corpus}/${vars.config}/${vars.model}" packages
        --name "${vars.package_name}" --version "${vars.package_version}"

  - name: "fit-folds"
    help: "Train once for each fold of the annotations, and pool the scores"
    script:
      - >-
        python -m spacy_rbert cross-validate "${vars.data}/${vars.corpus}" "configs/${vars.config}.cfg"
        "training/${vars.corpus}/${vars.config}-folds" --folds ${vars.folds}
        --seed ${vars.seed} --gpu-id ${vars.gpu_id}

  - name: "prepare-general"
    help: "Convert Re-DocRED, which `spacy project assets --extra` downloads"
    script:
      - >-
        python -m spacy_rbert prepare "${vars.data}/redocred" "configs/${vars.config}.cfg"
        corpus/general "training/general/${vars.config}/config.cfg" --name general

  - name: "fit-general"
    help: "Train a pipeline of general relations, for `init --from`"
    script:
      - >-
        python -m spacy_rbert fit "training/general/${vars.config}/config.cfg"
        "training/general/${vars.config}" --system.seed ${vars.seed} --gpu-id ${vars.gpu_id}

  - name: "teach"
    help: "Train `small` on the trained pipeline's probabilities, score it, and make it int8"
    script:
      - >-
        python -m spacy_rbert distill "training/${vars.corpus}/${vars.config}/model-best"
        "training/${vars.corpus}/${vars.config}/distilled" ${vars.texts}
        --config configs/small.cfg --variants ${vars.variants}
        --seed ${vars.seed} --gpu-id ${vars.gpu_id} --overwrite
      - >-
        python -m spacy_rbert evaluate "training/${vars.corpus}/${vars.config}/distilled"
        "corpus/${vars.corpus}/test.spacy" --gpu-id ${vars.gpu_id}
        --output "training/${vars.corpus}/${vars.config}/distilled-metrics.json"
      - >-
        python -m spacy_rbert optimize "training/${vars.corpus}/${vars.config}/distilled"
        "training/${vars.corpus}/${vars.config}/distilled-int8" --overwrite --optional

  - name: "adapt-encoder"
    help: "Adapt the config's encoder to the training texts and any unlabelled text"
    script:
      - >-
        python -m spacy_rbert adapt "configs/${vars.config}.cfg"
        "training/${vars.corpus}/${vars.config}-adapted/encoder"
        "corpus/${vars.corpus}/train.spacy" ${vars.texts}
        --seed ${vars.seed} --gpu-id ${vars.gpu_id} --overwrite

  - name: "fit-adapted"
    help: "Train the pipeline on the adapted encoder, and score it"
    script:
      - >-
        python -m spacy_rbert fit "training/${vars.corpus}/${vars.config}/config.cfg"
        "training/${vars.corpus}/${vars.config}-adapted"
        --paths.encoder "training/${vars.corpus}/${vars.config}-adapted/encoder"
        --system.seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - >-
        python -m spacy_rbert evaluate "training/${vars.corpus}/${vars.config}-adapted/model-best"
        "corpus/${vars.corpus}/test.spacy" --gpu-id ${vars.gpu_id}
        --output "training/${vars.corpus}/${vars.config}-adapted/metrics.json"

  - name: "prepare-paper"
    help: "Convert SemEval, with all 8,000 training sentences in the training set"
    script:
      - >-
        python -m spacy_rbert prepare "${vars.data}/semeval2010" configs/paper.cfg
        corpus/semeval2010-all training/semeval2010-all/config.cfg --train-on-dev

  - name: "fit-paper"
    help: "Train R-BERT as published, and score the last checkpoint in fp32 and int8"
    script:
      - >-
        python -m spacy_rbert fit training/semeval2010-all/config.cfg
        training/semeval2010-all/r-bert
        --system.seed ${vars.seed} --gpu-id ${vars.gpu_id}
      - >-
        python -m spacy_rbert evaluate training/semeval2010-all/r-bert/model-last
        corpus/semeval2010-all/test.spacy
        --output training/semeval2010-all/r-bert/metrics.json --gpu-id ${vars.gpu_id}
      - >-
        python -m spacy_rbert optimize training/semeval2010-all/r-bert/model-last
        training/semeval2010-all/r-bert/model-int8 --overwrite
      - >-
        python -m spacy_rbert evaluate training/semeval2010-all/r-bert/model-int8
        corpus/semeval2010-all/test.spacy
        --output training/semeval2010-all/r-bert/metrics-int8.json

  - name: "fit-no-sep"
    help: "Train and score R-BERT without markers"
    script:
      - >-
        python -m spacy_rbert fit training/semeval2010-all/config.cfg
        training/semeval2010-all/no-sep
        --system.seed ${vars.seed} --gpu-id ${vars.gpu_id}
        --components.relation_rbert.model.markers false
      - >-
        python -m spacy_rbert evaluate training/semeval2010-all/no-sep/model-last
        corpus/semeval2010-all/test.spacy
        --output training/semeval2010-all/no-sep/metrics.json --gpu-id ${vars.gpu_id}

  - name: "fit-no-ent"
    help: "Train and score R-BERT without entity vectors"
    script:
      - >-
        python -m spacy_rbert fit training/semeval2010-all/config.cfg
        training/semeval2010-all/no-ent
        --system.seed ${vars.seed} --gpu-id ${vars.gpu_id}
        --components.relation_rbert.model.entity_vectors false
      - >-
        python -m spacy_rbert evaluate training/semeval2010-all/no-ent/model-last
        corpus/semeval2010-all/test.spacy
        --output training/semeval2010-all/no-ent/metrics.json --gpu-id ${vars.gpu_id}

  - name: "fit-no-sep-no-ent"
    help: "Train and score R-BERT without markers or entity vectors"
    script:
      - >-
        python -m spacy_rbert fit training/semeval2010-all/config.cfg
        training/semeval2010-all/no-sep-no-ent
        --system.seed ${vars.seed} --gpu-id ${vars.gpu_id}
        --components.relation_rbert.model.markers false
        --components.relation_rbert.model.entity_vectors false
      - >-
        python -m spacy_rbert evaluate training/semeval2010-all/no-sep-no-ent/model-last
        corpus/semeval2010-all/test.spacy
        --output training/semeval2010-all/no-sep-no-ent/metrics.json --gpu-id ${vars.gpu_id}
