site_name: ecotone
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [tables, fenced_code]
hooks: [docs/api_hook.py]
exclude_docs: "*.py\n__pycache__"
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warn_unknown_params: false}
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            filters: ["!^_"]
nav:
  - Choosing a test: index.md
  - Your data:
      - input.md
      - analyse.md
      - coming-from.md
  - Statistics:
      - inference.md
      - colocalisation.md
      - neighbourhoods.md
      - zones.md
      - ligand-receptor.md
      - groups.md
      - pair-correlation.md
      - envelopes.md
      - niches.md
      - niche-test.md
      - niche-phenotypes.md
      - archetypes.md
      - domains.md
      - survival.md
  - Simulation:
      - simulators.md
      - tumour-model.md
  - Validation:
      - studies.md
      - sample-size.md
      - design.md
      - audits.md
      - calibration.md
      - scoreboard.md
      - reproduction.md
  - Speed:
      - benchmarks.md
      - timings.md
  - architecture.md
  - api.md
extra_css: [tables.css]
