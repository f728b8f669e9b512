a:
- b: |
    text

      more
  c: 'd' # e
- - {}
  -
f: |-
  g
