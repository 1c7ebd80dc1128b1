# The manual as a site: `make docs` builds it into build/site.
site_name: strew
site_description: Exact, fast scatter and gather
site_dir: build/site
strict: true
# Lets a browser open the pages as plain files.
use_directory_urls: false

nav:
  - Overview: index.md
  - Install: install.md
  - Tutorial: tutorial.md
  - Guides:
      - grouping.md
      - graph-layers.md
      - torch-scatter.md
      - repeatable-training.md
      - caches.md
      - porting.md
  - Where it runs:
      - frameworks.md
      - gpu.md
      - ascend.md
      - dask.md
      - c-and-cpp.md
      - rust.md
  - Background:
      - semantics.md
      - dialects.md
      - performance.md
      - architecture.md
      - glossary.md
  - Project:
      - Examples: repository/examples/README.md
      - Benchmarks: repository/benchmarks/README.md
      - Contributing: repository/CONTRIBUTING.md
      - Changelog: repository/CHANGELOG.md
  # make/site/reference.py adds the generated pages.
  - Reference:
      - reference.md

not_in_nav: /repository/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  # Pygments colours the code instead, so that the site loads nothing from another host.
  highlightjs: false
  navigation_depth: 2

extra_css: [pygments.css, site.css]

markdown_extensions:
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.superfences
  - toc:
      permalink: true

hooks:
  - make/site/colours.py
  - make/site/reference.py
  - make/site/repository.py

plugins:
  - search
  - autorefs
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            extensions: [make/site/docstrings.py]
            docstring_options:
              returns_multiple_items: false
              returns_named_value: false
            docstring_section_style: list
            inherited_members: true
            line_length: 80
            members_order: source
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_root_heading: true
            show_source: false
