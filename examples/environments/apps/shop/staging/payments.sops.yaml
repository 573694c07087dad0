apiVersion: v1
kind: Secret
metadata:
    name: payments
stringData:
    API_KEY: ENC[AES256_GCM,data:70PX4hDJZZqQolYRHLT5kk1RaQ==,iv:9rHpIDa4xrRQSyN6Fs4uvt6B//+AJ3Gsz8XVVyeP/3Y=,tag:qGBx3igIwtslCq4P0M596Q==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBTbHRUYkZPZ3ZBbkptL29a
            UDZaYVY0VUN4eWtVMjNia2l4M1pjaE56Z0FNCmw5SWJYdXFUQ1JFTWtqb1FVQmdS
            bVI1ZVdHNDBoTUJOTXhJYUJKWUs4R0UKLS0tIDV0NlM2N0UybTg3a3RRbTE5bzFR
            TGd1RTBINENKVEhvaWE3TkRDa1JvMk0KFqpBA1uPtKe3yoKp8iJJ/K6D8RdL2mQ9
            UhoEZqSBa6PrXz6zVRAtH3393+a4q/StLT/HZo75YWOz9zPjn1OvAA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1twyrdjuz7p73q0ydnrmd02gx2cq3fkad5w2g3evzr23pxn8ed55s2at6tu
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-25T15:15:36Z"
    mac: ENC[AES256_GCM,data:xKzUEtWgV3M31wOPVOwxAXFa2MWW5kBUA37BvRE5cRzS6/FgLRWcPJvdXCXQ7bUkRrT6XU9uHV5lsN0OMCFA59Ecjrdf+mba8RW3G5xRTDY5zyTevQQzUy3fPvozvr1a9EnPUOsu+QfLC2PZ/mckMU4sQwjW0GU522l1O7CvgGc=,iv:6FHp/eumz6QRzyP9AOkXtIjEi8/ya3hAqWPf5OJF14g=,tag:Wxg9rUUZzpQo01KN6pNlkQ==,type:str]
    version: 3.13.1
