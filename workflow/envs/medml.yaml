# For `snakemake --software-deployment-method conda`. Scripts find medml itself on Snakemake's import path.
channels:
  - conda-forge
dependencies:
  - python =3.15
  - cxx-compiler  # fastcluster, clevercsv and Snakemake's immutables have no wheel for Python 3.15
  - c-compiler
  - pip
  - pip:
      - chardet>=7.9
      - clevercsv>=0.8.5
      - fastcluster>=1.3
      - imagecodecs>=2027.1
      - jinja2>=3.1
      - matplotlib>=3.11
      - numba>=0.68
      - numpy>=2.5
      - opencv-python-headless>=5.1
      - pandas>=3.1
      - pillow>=13.1
      - pyarrow>=27.0
      - pydantic>=2.14
      - python-calamine>=0.12
      - pyyaml>=6.0
      - rich>=15.0
      - scikit-learn>=1.10
      - scipy>=1.18
      - snakemake>=9.27.2,<9.28
      - tifffile>=2027.1
      - typer>=0.37
