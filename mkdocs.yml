site_name: neuromultiscale
site_description: Whether brain maps predict a phenotype, where, and at what scale.
site_dir: build/manual
use_directory_urls: false
strict: true
validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

theme:
  name: readthedocs
  highlightjs: false

extra_css: [tables.css]

markdown_extensions:
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            filters: ["!^_", "!^(model_name|feature_noun|state_type|restore)$"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Getting started: index.md
  - Tutorials:
      - Task fMRI: task-fmri.md
      - A FreeSurfer study: freesurfer.md
      - A figure for a paper: paper-figure.md
  - Guide:
      - findings.md
      - choosing.md
      - inputs.md
      - contrasts.md
      - atlases.md
      - studies.md
      - results.md
      - figures.md
      - evaluation.md
      - predicting.md
      - clusters.md
  - Other models:
      - partition.md
      - parafac.md
      - phenotypes.md
      - activation.md
      - connectomes.md
      - varying.md
  - Methods:
      - The joint posterior: methods/joint.md
      - More classes, and ratings: methods/classes.md
      - The modular posterior: methods/multiscale.md
      - Partition: methods/partition.md
      - Groups: methods/groups.md
      - Outliers: methods/outliers.md
      - Associations and screens: methods/associations.md
      - Additive: methods/additive.md
      - PARAFAC and response: methods/lowrank.md
      - Varying coefficients: methods/varying.md
  - Reference:
      - api.md
      - benchmarks.md
      - limits.md
      - contributing.md
