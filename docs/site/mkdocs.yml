# The manual as a site. scripts/docs gathers the pages, and runs this.
site_name: Cube
docs_dir: ../../build-docs/pages
site_dir: ../../build-docs/site
use_directory_urls: false

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

nav:
  - Cube: README.md
  - Starting:
      - docs/tutorial.md
      - docs/install.md
      - docs/python.md
      - docs/llama.md
      - docs/migration.md
      - docs/glossary.md
  - Writing kernels:
      - docs/language.md
      - docs/gpu.md
      - docs/host.md
      - docs/checker.md
      - docs/runtime.md
  - Libraries:
      - docs/views.md
      - docs/kernels.md
      - docs/rows.md
      - docs/algorithms.md
      - docs/matmul.md
      - docs/products.md
      - docs/attention.md
  - Building on them:
      - docs/tiles.md
      - docs/stages.md
      - docs/libraries.md
  - Reference:
      - docs/api.md
      - API reference: reference/index.html
      - docs/performance.md
  - Working on Cube:
      - CONTRIBUTING.md
      - docs/architecture.md
      - docs/extending.md
      - docs/testing.md
