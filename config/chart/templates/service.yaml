apiVersion: v1
kind: Service
metadata:
  {{- include "moorline.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "moorline.labels" . | nindent 4 }}
  ports:
    - {name: http, port: 9797, targetPort: http}
