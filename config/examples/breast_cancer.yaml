# Is a breast mass malignant or benign? 569 biopsies, each with 30 measurements of its cell nuclei.
# README.md beside this file gives the table's source.
title: Breast cancer nuclei

table:
  path: breast_cancer.csv
  label: diagnosis
