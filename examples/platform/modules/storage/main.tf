provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

variable "environment" { type = string }

resource "aws_s3_bucket" "uploads" {
  bucket = "shop-${var.environment}-uploads"
}

output "bucket" { value = aws_s3_bucket.uploads.bucket }
output "arn" { value = aws_s3_bucket.uploads.arn }
