pub async fn run(_: Option<&str>) -> anyhow::Result<()> {
    Ok(())
}
