"""pydantic-ai's adapter for the Vercel AI SDK."""

from pydantic_ai import Agent
from pydantic_ai.ui.vercel_ai import VercelAIAdapter

from .common import REQUEST, app_of


def make_app():
    settings = {"max_tokens": REQUEST["max_tokens"]}
    agent = Agent(f"anthropic:{REQUEST['model']}", name="relay", model_settings=settings)

    async def chat(request):
        return await VercelAIAdapter.dispatch_request(request, agent=agent, sdk_version=6)

    return app_of(chat)
