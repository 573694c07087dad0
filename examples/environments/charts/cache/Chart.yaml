apiVersion: v2
name: cache
version: 1.0.0
appVersion: "8.1"
