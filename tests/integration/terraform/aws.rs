//! The real AWS provider and S3 backend. moto stands in for AWS. A run takes about 1 GB, so there is one test.

use super::*;
use crate::support::{http::request, services::Service};

const MODULE: &str = r#"
terraform {
  backend "s3" {
    bucket                  = "states"
    key                     = "m"
    use_lockfile            = true
    use_path_style          = true
    skip_metadata_api_check = true
  }
}
provider "aws" {
  s3_use_path_style       = true
  skip_metadata_api_check = true
}
data "aws_eks_cluster_auth" "cluster" { name = "cluster" }
provider "kubernetes" {
  host     = "KUBERNETES"
  insecure = true
  token    = data.aws_eks_cluster_auth.cluster.token
}
resource "kubernetes_config_map_v1" "none" {
  count = 0
  metadata { name = "none" }
}
resource "aws_sns_topic" "news" {
  name         = "news"
  display_name = "TITLE"
}
data "aws_iam_policy_document" "publish" {
  statement {
    actions   = ["ACTION"]
    resources = [aws_sns_topic.news.arn]
  }
}
resource "aws_iam_policy" "publish" {
  name   = "publish"
  policy = data.aws_iam_policy_document.publish.json
}
resource "aws_security_group" "web" {
  name = "web"
  dynamic "ingress" {
    for_each = [PORTS]
    content {
      from_port   = ingress.value
      to_port     = ingress.value
      protocol    = "tcp"
      cidr_blocks = ["10.0.0.0/8"]
    }
  }
}
"#;

#[test]
fn a_module_with_iam_and_an_s3_backend_shows_what_matters_respects_the_lock_and_finds_drift() {
    let (Some(moto), Some(mirror)) = (cloud_tool("bin/moto_server"), cloud_tool("plugins")) else { return };
    let world = World::without_daemon();
    let moto = Service::moto(&moto, &world.file(""));
    let aws = |service: &str, line: &str, body: &str| {
        let scope = format!(
            "AWS4-HMAC-SHA256 Credential=dummy/20260101/us-east-1/{service}/aws4_request, SignedHeaders=host, Signature=0"
        );
        let kind = if service == "s3" { "application/json" } else { "application/x-www-form-urlencoded" };
        request(&moto.address, line, &[("Authorization", &scope), ("Content-Type", kind)], body).unwrap()
    };
    assert_eq!(aws("s3", "PUT /states", "").code, 200);
    world.start(&["--terraform-mirror", mirror.to_str().unwrap()]);
    world.add_source();
    let url = format!("http://{}", moto.address);
    world.create(secret(
        "aws",
        json!({"AWS_ACCESS_KEY_ID": "dummy-key-id", "AWS_SECRET_ACCESS_KEY": "dummy-secret-key"}),
    ));
    let env = [
        ("AWS_ENDPOINT_URL", &*url),
        ("HTTPS_PROXY", &url),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_REGION", "us-east-1"),
    ];
    let env = env.map(|(name, value)| json!({"name": name, "value": value}));
    let source = |title, action, ports| {
        MODULE.replace("KUBERNETES", &url).replace("TITLE", title).replace("ACTION", action).replace("PORTS", ports)
    };
    let spec = json!({"approvePlan": "safe", "env": env, "envFrom": [{"secretRef": {"name": "aws"}}]});
    world.settled("m", &source("News", "sns:Publish", "443, 8080"), spec);
    assert_has(aws("s3", "GET /states/m", "").text, "aws_iam_policy");

    // The topic changes too, so the document is not read until the apply.
    let topic = "TopicArn=arn:aws:sns:us-east-1:123456789012:news";
    aws("sns", "POST /", &format!("Action=SetTopicAttributes&{topic}&AttributeName=DisplayName&AttributeValue=Edited"));
    world.patch("tf/m", json!({"spec": {"approvePlan": "manual", "suspend": true}}));
    world.commit_module("m", &source("News", "*", "22, 443, 8080"));
    world.patch("tf/m", json!({"spec": {"suspend": false}}));
    let plan = world.new_plan("tf/m", "");
    let diff = world.moorline("diff tf/m").ok();
    let parts = [
        "aws_sns_topic.news [changed outside tofu]",
        "read data.aws_iam_policy_document.publish",
        r#""sns:Publish""#,
        r#""*""#,
        "from_port: 22",
    ];
    parts.iter().for_each(|part| assert_has(&diff, part));
    assert!(!diff.contains("443 ->") && diff.matches("outside tofu").count() == 1, "{diff}");

    // The provider's token is a new one by now.
    let lock = json!({"ID": "by-hand", "Operation": "OperationTypeApply", "Who": "someone@laptop", "Version": "1.11.5", "Created": "2026-01-01T00:00:00Z", "Path": "states/m"});
    aws("s3", "PUT /states/m.tflock", &lock.to_string());
    world.annotate("tf/m", "approve", &plan);
    assert_has(world.wait("tf/m", "StateLocked").message(), "someone@laptop");
    aws("s3", "DELETE /states/m.tflock", "");
    world.annotate("tf/m", "requested-at", "now");
    // Whoever held the lock may have changed things, so that approval is spent.
    let plan = world.new_plan("tf/m", &plan);
    world.annotate("tf/m", "approve", &plan);
    assert_eq!(world.wait("tf/m", "Succeeded")["status"]["plan"]["lastApplied"], plan);
    assert_has(aws("sns", "POST /", &format!("Action=GetTopicAttributes&{topic}")).text, "News");
    assert_eq!(aws("s3", "GET /states/m.tflock", "").code, 404);
}
