apiVersion: v1
kind: Secret
metadata:
    name: payments
stringData:
    API_KEY: ENC[AES256_GCM,data:8AowLtuY9zrW+h/t/8MH5P56qIOwig==,iv:2SqeLvVK+8r6Yvugh30QEL3CfUrIoh+jtm0jsz+5nTw=,tag:N5YQTQg9omxfGtM0zGht2Q==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBCT3hDa0VVYitvZG9WdzlC
            V0c2ZFB2M3hPdDc2czBkV0RGVmh4MTRhb3djCkRMOThIL29RcVBaWndmWnJtK01D
            YW5leHdrVnp1NmYvNHppZ1E0ajl4czQKLS0tIEN4d3ozQnkybFVudGlkWVVPeUNz
            V1lBMDM4VzFzSVVVTDNEV25QUXVuNDQK6tnV7/OJrN3ICtNg20tQ+7eL56/1ewVO
            tqy4QinuwERRBtJNFE9EmixM3Sk0mbAYleVA95MUXouRqEplvOOe1w==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1twyrdjuz7p73q0ydnrmd02gx2cq3fkad5w2g3evzr23pxn8ed55s2at6tu
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-25T15:15:36Z"
    mac: ENC[AES256_GCM,data:NaxVlvLC+peFZyFdT0N+FJt8T8u0upxtPMjq1YYLiJMQidGrZQbCB5jUetjdKnsqSnq/YSlrRQ+3MYIPR3QkHKZxarrZzDE15fcnWzuJ8oNiMn4ESt9JmLnDtKCdytLsuYxlWO4e7PhteL//PGFpYGvpJkWyhBLkPPugAropVS8=,iv:xhVSufPlvdmmaesp03xfdb9k5grJOMopts5tSxjD/t4=,tag:vxCWklhpaxcczENH+FizRw==,type:str]
    version: 3.13.1
