creation_rules:
  - path_regex: \.sops\.yaml$
    encrypted_regex: ^(data|stringData)$
    age: age1twyrdjuz7p73q0ydnrmd02gx2cq3fkad5w2g3evzr23pxn8ed55s2at6tu
